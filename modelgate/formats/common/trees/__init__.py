"""What the readers of tree ensembles share."""
