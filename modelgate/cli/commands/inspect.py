"""Show what is in a model."""

from __future__ import annotations

import argparse

from modelgate import inspection
from modelgate.cli import output, reading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="any of the model's files, or its folder")
    output.add_arguments(parser, "inspect")
    reading.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    output.emit(inspection.inspect(reading.load(arguments.model, arguments)), arguments)
    return 0
