"""Concepts in images: where they lie, how they are found, and what they do to the model."""
