"""Arrays in, rules out."""
