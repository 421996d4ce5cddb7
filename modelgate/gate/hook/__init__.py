"""The gate for a commit, which selects models by the files that the commit touches."""
