"""What rules test, and the way from samples to it."""
