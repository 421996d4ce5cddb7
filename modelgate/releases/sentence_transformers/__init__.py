"""A sentence-transformers folder: the modules that turn the outputs of a transformer into one embedding."""
