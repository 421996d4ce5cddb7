"""Runs a model on samples, and compares its outputs with a base, a twin or labels. Import it lazily: it loads NumPy."""
