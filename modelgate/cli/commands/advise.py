"""Suggest what would make a model smaller or faster.

Advice never fails a build: the exit status is 0 unless a file cannot be read.
"""

import argparse

from modelgate.cli import model_options, output, trace_options
from modelgate.tools import advise


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="any of the model's files, or its folder")
    parser.add_argument(
        "--checker",
        metavar="NAME",
        nargs="+",
        action="extend",
        default=[],
        type=_checkers,
        help=f"run only these: {', '.join(advise.CHECKERS)}",
    )
    output.add_arguments(parser, "advise")
    trace_options.add_arguments(parser)
    model_options.add_arguments(parser)
    trace_options.add_op_log(parser.add_argument_group("tfprof's flags"))


def run(arguments: argparse.Namespace) -> int:
    wanted = [name for names in arguments.checker for name in names]
    output.emit(advise.advise(trace_options.load(arguments), wanted), arguments)
    return 0


def _checkers(text: str) -> list[str]:
    names = [advise.TFPROF_NAMES.get(name, name) for name in text.split(",")]
    if unknown := [name for name in names if name not in advise.CHECKERS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(advise.CHECKERS)}")
    return names
