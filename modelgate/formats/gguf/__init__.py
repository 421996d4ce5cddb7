"""GGUF files, whole or split."""
