"""The name of a PEFT adapter's own file."""

CONFIG = "adapter_config.json"
