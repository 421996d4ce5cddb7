"""Typed values out of YAML: what the config and the rules both need to declare and read options."""
