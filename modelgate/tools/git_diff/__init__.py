"""The work of `git-diff`."""
