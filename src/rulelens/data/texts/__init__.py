"""Texts, their tokens and their vocabulary."""
