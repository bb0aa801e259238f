"""Gathering from an explanation what its figures and its report show."""
