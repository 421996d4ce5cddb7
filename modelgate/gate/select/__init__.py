"""Stage 1: which models a run checks, and which totals it has to add up."""
