"""Concepts in texts: kinds of word, as a network reads them in their context."""
