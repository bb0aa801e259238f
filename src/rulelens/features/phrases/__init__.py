"""The units of a text network, and lists of their phrases."""
