"""How many things can be worked on at once."""

import os

# Each holds a model, or reads from the same disk.
_MOST = 8


def usable() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return min(len(allowed(0)) if allowed else os.cpu_count() or 1, _MOST)
