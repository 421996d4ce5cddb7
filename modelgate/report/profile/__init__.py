"""A profile in each format."""
