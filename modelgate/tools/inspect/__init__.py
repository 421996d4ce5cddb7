"""`inspect`: a summary, and listings of weights, operators and tensors."""
