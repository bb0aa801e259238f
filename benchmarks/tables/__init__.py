"""A page for a table model, beside the tools that people would use instead."""
