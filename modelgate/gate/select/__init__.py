"""Stage 1 of the gate, which selects the models that a run checks and the totals that it has to add up."""
