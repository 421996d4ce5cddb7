"""The listings of `inspect`: weights, operators and tensors, one by one."""
