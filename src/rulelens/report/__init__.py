"""Showing results: in the terminal, as figures, and as one HTML file."""
