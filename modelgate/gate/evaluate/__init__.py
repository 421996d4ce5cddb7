"""Stage 3: reading each model and running its rules, then what only the whole run shows."""
