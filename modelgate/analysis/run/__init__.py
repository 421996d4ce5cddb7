"""Running a model on samples, in its own runtime."""
