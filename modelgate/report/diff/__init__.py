"""Reporters for `diff`."""
