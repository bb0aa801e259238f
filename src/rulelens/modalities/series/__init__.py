"""Time series, with one channel or many."""
