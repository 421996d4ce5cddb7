"""Stage 2 of the gate, which finds each model's version in a commit, a baseline or another release."""
