"""Reporters for `check` and `report`."""
