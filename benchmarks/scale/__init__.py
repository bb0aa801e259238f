"""Time and memory on large problems."""
