"""Pixels, and the means of blocks."""
