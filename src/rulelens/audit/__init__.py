"""What a model leans on, where it is weak, and its repair."""
