"""Render saved `check` JSON in any format, merging several files. Exits as the check did."""

import argparse

from modelgate.cli import output
from modelgate.report import saved


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="written by `check --format json`; - is stdin")
    output.add_arguments(parser, "check")


def run(arguments: argparse.Namespace) -> int:
    result = saved.load(arguments.files)
    output.emit(result, arguments)
    return result.exit_code
