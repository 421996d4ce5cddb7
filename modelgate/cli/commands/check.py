"""Check models against their budgets and the lint rules."""

import argparse

from modelgate.cli import check_options, output
from modelgate.gate import engine
from modelgate.sources.paths import normalize


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="models, or folders to search (default: this folder)")
    check_options.add_arguments(parser)
    group = check_options.add_base_arguments(parser)
    group.add_argument("--save-baseline", metavar="FILE", type=normalize, help="write a baseline of these models")


def run(arguments: argparse.Namespace) -> int:
    request = check_options.request_with_base(arguments)._replace(save_baseline=arguments.save_baseline)
    result = engine.check(arguments.paths or ["."], request)
    output.emit(result, arguments)
    return result.exit_code
