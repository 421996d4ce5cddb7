"""LightGBM models, in text."""
