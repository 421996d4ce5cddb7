"""Core ML: neural networks, ML programs and pipelines, as a file or a package."""
