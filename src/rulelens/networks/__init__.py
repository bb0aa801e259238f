"""Running a user's model, whatever its framework, and cutting it into features and a head."""
