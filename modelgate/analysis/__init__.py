"""Figures and facts derived from a `Model` and its dialect. Nothing here knows a format."""
