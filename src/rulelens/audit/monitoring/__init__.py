"""Holding new data, and a new model, against a rule file."""
