"""Models whose weights lie in several files, listed by a JSON index."""
