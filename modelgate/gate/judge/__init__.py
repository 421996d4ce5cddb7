"""Stage 4: each problem's severity, and the verdict."""
