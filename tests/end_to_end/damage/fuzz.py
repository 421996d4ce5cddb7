"""Coverage-guided fuzzing of every parser that we wrote: `make fuzz`. It exits 1 if it found a fault.

Each parser has a process and a corpus of its own. An input's first byte says which seed's place it takes.
"""

import argparse
import importlib
import multiprocessing
import os
import pkgutil
import random
import re
import sys
import traceback
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["modelgate"]):
    import modelgate

    for module in pkgutil.walk_packages(modelgate.__path__, "modelgate."):
        if not re.search(r"\.(__main__|driver|shapes|tools|cli)\b", module.name):
            importlib.import_module(module.name)

from tests.end_to_end.damage.mutations import restructured
from tests.end_to_end.damage.parsers import seeds_by_parser, survives

LIMITS = ["-timeout=20", "-rss_limit_mb=1024", "-print_final_stats=1"]


def attempt(seeds, folder, data):
    """Keeps the first input for each place that raises, and goes on."""
    try:
        survives(seeds[data[0] % len(seeds) if data else 0].parse, data[1:])
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = ([each for each in frames if "modelgate" in each.filename] or frames)[-1]
        fault = folder / f"fault-{Path(place.filename).stem}-{place.lineno}-{type(error).__name__}"
        if not fault.exists():
            fault.write_bytes(data)
            traceback.print_exc()


def mutate(data, most, seed):
    chance = random.Random(seed)
    changed = restructured(data[1:], chance) if chance.random() < 0.5 else None
    return data[:1] + changed if changed and len(changed) < most else atheris.Mutate(data, most)


def fuzz(seeds, folder, options):
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(bytes([number]) + seed.content)
    with open(folder / "log", "wb") as log:
        os.dup2(log.fileno(), 2)
    longest = max(len(seed.content) for seed in seeds) + 1024
    options = [*LIMITS, f"-max_len={longest}", f"-artifact_prefix={folder}/fault-", *options]
    atheris.Setup([sys.argv[0], *options, str(corpus)], partial(attempt, seeds, folder), custom_mutator=mutate)
    atheris.Fuzz()


def main():
    os.environ["MODELGATE_DEBUG"] = "1"
    known = seeds_by_parser()
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("parsers", nargs="*", default=list(known), help=", ".join(known))
    command.add_argument("--seconds", type=int, default=600, help="for all of them together")
    command.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="keeps corpora, logs and faults")
    asked, faults = command.parse_args(), []
    for name in asked.parsers:
        folder, seconds = asked.folder / name, max(asked.seconds // len(asked.parsers), 1)
        for old in folder.glob("fault-*"):
            old.unlink()
        options = [f"-max_total_time={seconds}"]
        process = multiprocessing.get_context("fork").Process(target=fuzz, args=(known[name], folder, options))
        process.start()
        process.join()
        runs = re.search(rb"executed_units: (\d+)", (folder / "log").read_bytes())
        found = sorted(folder.glob("fault-*")) or ([folder / "log"] if process.exitcode else [])
        print(f"{name}: {int(runs[1]) if runs else 0:,} runs", *found, sep="\n  ", flush=True)
        faults += found
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
