"""What a graph computes between its layers, and whether two versions with the same weights compute the same."""
