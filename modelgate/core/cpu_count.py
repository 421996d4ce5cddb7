"""The number of workers or threads to use."""

import os

# Each worker holds a model in memory, and all read from the same disk.
_MOST = 8


def usable() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return min(len(allowed(0)) if allowed else os.cpu_count() or 1, _MOST)
