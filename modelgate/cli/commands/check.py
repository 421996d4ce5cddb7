"""Check models against their budgets and the lint rules."""

import argparse

from modelgate.cli import check_options, output
from modelgate.gate import engine
from modelgate.sources.paths import given, normalize


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="models, or folders to search (default: this folder)")
    check_options.add_arguments(parser)
    group = parser.add_argument_group("comparing with a base")
    group.add_argument("--base", metavar="REV", help="compare with where HEAD left REV; `auto` asks the CI's event")
    group.add_argument("--against", metavar="PATH|URL", help="compare with another model, folder or release")
    group.add_argument("--baseline", metavar="FILE", help="compare with this saved baseline")
    group.add_argument("--save-baseline", metavar="FILE", type=normalize, help="write a baseline of these models")


def run(arguments: argparse.Namespace) -> int:
    request = check_options.request(arguments)._replace(
        base=arguments.base,
        baseline=arguments.baseline and given(arguments.baseline),
        save_baseline=arguments.save_baseline,
        against=arguments.against,
    )
    result = engine.check(arguments.paths or ["."], request)
    output.emit(result, arguments)
    return result.exit_code
