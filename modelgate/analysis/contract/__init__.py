"""What a model's callers rely on, and how two versions differ in it."""
