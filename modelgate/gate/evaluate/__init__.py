"""Stage 3 of the gate, which reads each model and runs its rules, and then the rules about the whole run."""
