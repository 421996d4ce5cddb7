"""Reporters for `profile`."""
