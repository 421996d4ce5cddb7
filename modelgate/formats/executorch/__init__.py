"""ExecuTorch programs, their data files, and the XNNPACK graphs inside them."""
