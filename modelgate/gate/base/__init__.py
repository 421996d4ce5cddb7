"""Stage 2: each model's version in a commit, a baseline or another release."""
