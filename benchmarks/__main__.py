"""Run the benchmarks and print a Markdown table.

Each topic is a module here with `run(scratch)`, which makes its files in that folder and yields `harness.Row`s.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import WouldNotRunError

MODULES = {path.stem: path for path in Path(__file__).parent.glob("[!_]*.py")}
TOPICS = sorted(name for name, path in MODULES.items() if "\ndef run(" in path.read_text())
VERDICTS = {True: "met", False: "**missed**", None: ""}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"of {', '.join(TOPICS)} (default: all)")
    all_met = True
    print("| case | measured | target | |\n| --- | --- | --- | --- |")
    for topic in parser.parse_args().topics or TOPICS:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                for row in importlib.import_module(f"benchmarks.{topic}").run(Path(scratch)):
                    print(f"| {row.case} | {row.measured} | {row.target} | {VERDICTS[row.met]} |", flush=True)
                    all_met &= row.met is not False
            except WouldNotRunError as error:
                print(f"| {topic} | would not run: {error} | | {VERDICTS[False]} |", flush=True)
                all_met = False
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
