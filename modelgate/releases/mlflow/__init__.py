"""A model that MLflow saved: `MLmodel`, with the model and the environment that it names."""
