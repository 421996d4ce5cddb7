"""No command grows faster than its job: each runs on models of many shapes, and on ten times as much.

`SHAPES` in the environment names some of them, and `VERBOSE` prints every time.
"""

import os
import sys

from benchmarks import harness
from benchmarks.harness import Row, modelgate, run_once
from benchmarks.shapes import SHAPES

# With start-up taken off, linear work takes ten times as long and quadratic work a hundred.
MOST_GROWTH = 20
STRICT = "extends: [strict, hub-release, int8, serving]\nrules: {max-growth: {params: 0}, frozen-weights: '*'}\n"
# `m` is the new version in a repository whose last commit has the old one, and `../old` a copy of that.
GATING = [
    "check",
    "check --base HEAD",
    "check --base HEAD --format html",
    "check --base HEAD --format sarif",
    "check --base HEAD --format json --output ../report.json",
    "report ../report.json --format markdown",
    "check --base HEAD --config ../strict.yaml",
    "check m --against ../old",
    "check --baseline ../baseline.json",
    "check --save-baseline ../saved.json",
    "hook FILES",
    "accept --base HEAD --dry-run",
    "init --stdout",
]
LOOKING = [
    "inspect m --format html",
    "inspect m --weights",
    "diff ../old m --format html",
    "profile m --format json",
    "summarize m --format html",
    "advise m",
    "log m",
    "rules --for m",
]
PYTHON = "import modelgate; modelgate.check(base='HEAD').to_dict()"


def measure(folder, shape, count, commands):
    (models := folder / "repository/m").mkdir(parents=True)
    (folder / "old").mkdir()
    (folder / "strict.yaml").write_text(STRICT)
    for place in (models, folder / "old"):
        shape(place, count, False)
    harness.commit_all(top := models.parent)
    run_once(modelgate("check", "--save-baseline", "../baseline.json"), top, (0, 1))
    shape(models, count, True)
    files = [path.relative_to(top).as_posix() for path in models.rglob("*") if path.is_file()]
    lines = {command: modelgate(*command.replace("FILES", " ".join(files)).split()) for command in commands}
    lines["Python"] = [sys.executable, "-c", PYTHON]
    lines["git diff"] = ["git", "-c", f"diff.external={harness.MODELGATE[0]} git-diff", "diff"]
    # On one core, since a second one would hide a factor of two.
    return {name: run_once(harness.on_one_core(line), top, (0, 1, 2)) for name, line in lines.items()}


def run(scratch):
    for shape, (count, is_single) in SHAPES.items():
        if shape.__name__ not in os.environ.get("SHAPES", shape.__name__).split():
            continue
        commands, name = GATING + LOOKING * is_single, shape.__name__.replace("_", " ")
        least, usual, large = (
            measure(scratch / f"{shape.__name__}{size}", shape, size, commands) for size in (4, count, 10 * count)
        )
        growths = {}
        for command, cost in large.items():
            start = least[command].seconds
            # A difference of less than half the start-up is noise.
            growths[command] = (cost.seconds - start) / max(usual[command].seconds - start, start / 2)
            if os.environ.get("VERBOSE"):
                times = " ".join(f"{each[command].seconds:6.2f}" for each in (least, usual, large))
                print(
                    f"{name:16} {times} {growths[command]:5.1f}x {cost.megabytes:5.0f} MB  {command}", file=sys.stderr
                )
        worst, slowest = max(growths, key=growths.get), max(large, key=lambda command: large[command].seconds)
        measured = f"{growths[worst]:.1f}x (`{worst}`); the slowest is `{slowest}`, {large[slowest].seconds:.2f} s"
        yield Row(
            f"{10 * count:,} {name}", measured, f"at most {MOST_GROWTH}x {count:,}", growths[worst] <= MOST_GROWTH
        )
