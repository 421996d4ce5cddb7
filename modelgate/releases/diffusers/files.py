"""The names of a diffusers pipeline's own files."""

INDEX, SCHEDULER, PROCESSOR = "model_index.json", "scheduler_config.json", "preprocessor_config.json"
