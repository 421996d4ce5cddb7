"""A diffusers pipeline: a folder for each component, and `model_index.json` above them."""
