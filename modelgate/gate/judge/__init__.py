"""Stage 4 of the gate, which gives each problem a severity, and reaches the verdict."""
