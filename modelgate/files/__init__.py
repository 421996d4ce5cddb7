"""A named file and its siblings, read by range, wherever they are kept."""
