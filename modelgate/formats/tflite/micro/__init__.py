"""This package computes the arena that TFLite Micro needs for a model, by following its allocator."""
