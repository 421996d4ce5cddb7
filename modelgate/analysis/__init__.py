"""Figures and facts derived from a `Model`."""
