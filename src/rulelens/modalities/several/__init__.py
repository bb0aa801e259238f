"""Models with several inputs, each of which keeps its own kind of data and of feature."""
