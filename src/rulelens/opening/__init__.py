"""Bringing a model and its samples together."""
