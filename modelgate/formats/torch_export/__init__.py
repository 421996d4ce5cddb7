"""The archives that `torch.export.save` writes."""
