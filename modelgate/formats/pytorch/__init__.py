"""What `torch.save` and `torch.jit.save` write."""
