"""All that is known about each format, a folder each. `registry.py` lists them."""
