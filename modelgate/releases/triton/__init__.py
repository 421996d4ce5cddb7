"""A model in the repository of a Triton Inference Server: `config.pbtxt`, beside a folder for each version."""
