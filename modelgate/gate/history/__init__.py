"""The earlier version of the models and their config: a commit, or a saved baseline. Import it only when asked for."""
