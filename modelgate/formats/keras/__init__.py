"""Keras: `.keras` archives, `.weights.h5` and legacy `.h5`."""
