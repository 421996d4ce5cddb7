"""What every commit pays, with a config and the default pack."""

import shutil
import sys

from benchmarks import harness
from benchmarks.gate import CONFIG, SMALL, SMALL_MODELS
from benchmarks.harness import at_most, modelgate, race

FLOOR = '`python -c "import yaml"`'
ROUNDS = 20 * harness.ROUNDS


def run(scratch):
    (scratch / "modelgate.yaml").write_text(CONFIG)
    (scratch / "README.md").write_text("# Models\n")
    for name in SMALL_MODELS.values():
        shutil.copy(SMALL / name, scratch)
    harness.commit_all(scratch)
    cases = {"`--version`": (["--version"], 1.2), "`hook README.md`": (["hook", "README.md"], 2)}
    for title, name in SMALL_MODELS.items():
        cases[f"`check` of a small model, {title}"] = ["check", name], 4.5
        cases[f"`hook` of a small model, {title}"] = ["hook", name], 5
    commands = [modelgate(*arguments) for arguments, _ in cases.values()]
    floor, *costs = race([sys.executable, "-c", "import yaml"], *commands, cwd=scratch, rounds=ROUNDS)
    for (case, (_, ratio)), cost in zip(cases.items(), costs, strict=True):
        yield at_most(case, cost, floor, ratio, FLOOR)
