"""Reporters for `inspect`."""
