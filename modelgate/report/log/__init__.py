"""The reports of `log`."""
