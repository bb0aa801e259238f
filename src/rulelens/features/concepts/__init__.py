"""Concepts: what a network sees again and again, wherever in a sample it occurs."""
