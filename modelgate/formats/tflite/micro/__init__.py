"""The arena that TFLite Micro needs for a model, by following its allocator."""
