"""What a graph's wiring and names say, without shapes or values."""
