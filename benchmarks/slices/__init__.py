"""The audit's weak spots against sliceline, on planted slices of errors."""
