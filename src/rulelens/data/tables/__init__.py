"""A table's columns and values, in memory and in files."""
