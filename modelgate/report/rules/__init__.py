"""Reporters for `rules`."""
