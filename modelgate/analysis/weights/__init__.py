"""What the weights are for, and what their values hold."""
