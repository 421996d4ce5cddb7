"""Check the models that a commit touches, as pre-commit calls it."""

import argparse
import os

from modelgate.cli import check_options, output
from modelgate.gate.hook import checking


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="the files of the commit; git is asked for deletions")
    check_options.add_arguments(parser)


def prepare_arguments(arguments: list[str]) -> list[str]:
    """Returns the arguments with `./` before each file that starts with a dash, since pre-commit passes no `--`."""
    return [
        f"./{argument}" if argument.startswith("-") and os.path.lexists(argument) else argument
        for argument in arguments
    ]


def run(arguments: argparse.Namespace) -> int:
    result = checking.check(arguments.files, check_options.request(arguments))
    # A commit is quiet unless there is something to say, but a file must not keep an earlier verdict.
    is_quiet = arguments.format == "text" and not arguments.output
    if result is None and is_quiet:
        return 0
    from modelgate.core.results.check import CheckResult

    result = CheckResult("pass", ()) if result is None else result
    if result.models or result.findings or not is_quiet:
        output.emit(result, arguments)
    return result.exit_code
