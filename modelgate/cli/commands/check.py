"""Check models against their budgets and the lint rules."""

from __future__ import annotations

import argparse

from modelgate import gate
from modelgate.cli import gating, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="models, or folders to search (default: this folder)")
    gating.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    result = gate.check(arguments.paths or ["."], gating.request(arguments))
    output.emit(result, arguments)
    return result.exit_code
