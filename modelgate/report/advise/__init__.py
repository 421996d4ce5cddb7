"""Reporters for `advise`."""
