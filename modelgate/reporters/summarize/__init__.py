"""Reporters for `summarize`."""
