"""A PEFT adapter, such as a LoRA."""
