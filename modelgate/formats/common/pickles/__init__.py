"""Pickles as plain data. Nothing that they name is imported or called."""
