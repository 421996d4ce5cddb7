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
        type=_checkers,
        help=f"run only these: {', '.join(advice.CHECKERS)}",
    )
    output.add_arguments(parser, "advise")
    tracing.add_arguments(parser)
    reading.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    wanted = [name for names in arguments.checker for name in names]
    output.emit(advice.advise(tracing.load(arguments), wanted), arguments)
    return 0


def _checkers(text: str) -> list[str]:
    names = [advice.TFPROF_NAMES.get(name, name) for name in text.split(",")]
    if unknown := [name for name in names if name not in advice.CHECKERS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(advice.CHECKERS)}")
    return names
