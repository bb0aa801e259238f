"""Conditions, rules, voting and scores. Needs numpy alone."""
