"""rulelens beside other rule learners, on the same features and predictions."""
