"""A Hugging Face folder: the config and the tokenizer beside a model's weights."""
