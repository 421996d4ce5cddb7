"""Compares two snapshots of a model, for `diff`, the base rules and the comment alike."""
