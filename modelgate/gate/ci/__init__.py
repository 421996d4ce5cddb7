"""The CI system: its event, and the commit to compare with."""
