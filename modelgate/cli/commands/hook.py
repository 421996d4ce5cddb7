"""Check the models that a commit touches, as pre-commit calls it."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from modelgate.cli import check_options, output
from modelgate.gate.hook import checking

if TYPE_CHECKING:
    from modelgate.core.results.check import CheckResult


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
        output.emit(result if result.base_commit else _without_base_skips(result), arguments)
    return result.exit_code


def _without_base_skips(result: CheckResult) -> CheckResult:
    """Returns the result of a first commit, which need not be told that it had nothing to be compared with."""
    from dataclasses import replace

    from modelgate.gate.base.old_model import NO_BASE

    models = []
    for model in result.models:
        on_changes = {skip.rule for skip in model.skipped if skip.reason == NO_BASE}
        models.append(
            replace(model, notable_skips=tuple(rule for rule in model.notable_skips if rule not in on_changes))
        )
    return replace(result, models=tuple(models))
