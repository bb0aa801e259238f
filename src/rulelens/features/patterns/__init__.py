"""The units of an image network."""
