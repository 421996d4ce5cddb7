"""The rule packs and the JSON Schema of modelgate.yaml, as package data."""
