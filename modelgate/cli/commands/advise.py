"""Suggest what would make a model smaller or faster.

Advice never fails a build: the exit status is 0 unless a file cannot be read.
"""

from __future__ import annotations

import argparse

from modelgate import advice
from modelgate.cli import output, reading, tracing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="any of the model's files, or its folder")
    parser.add_argument(
        "--checker",
        metavar="NAME",
        nargs="+",
        action="extend",
        default=[],
        type=lambda name: advice.TFPROF_NAMES.get(name, name),
        choices=advice.CHECKERS,
        help=f"run only these: {', '.join(advice.CHECKERS)}",
    )
    output.add_arguments(parser, "advise")
    tracing.add_arguments(parser)
    reading.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    output.emit(advice.advise(tracing.load(arguments), arguments.checker), arguments)
    return 0
