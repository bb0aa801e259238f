"""Samples as rules see them: the lens, what it shows, and what that means."""
