"""How soon a file past each limit is refused, with memory capped at 1 GB."""

import os
import tempfile
from pathlib import Path

from benchmarks.harness import Row, modelgate, run_once
from benchmarks.oversized import CASES, capped


def run(scratch):
    back = Path.cwd()
    for case, (make, _) in CASES.items():
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            os.chdir(folder)
            cost = run_once(capped(modelgate(*make())), allowed=(1, 2))
            os.chdir(back)
        measured = f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"
        yield Row(f"past a limit: {case}", measured, "refused within 10 s and 1 GB", cost.seconds <= 10)
