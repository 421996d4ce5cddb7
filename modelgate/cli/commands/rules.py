"""List the rules and packs, explain one, or show what applies to a model."""

import argparse

from modelgate.cli import output
from modelgate.sources.paths import normalize
from modelgate.tools import rules


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="RULE", help="a rule or a pack")
    parser.add_argument("--for", dest="model", metavar="PATH", help="show what applies to this model, and from where")
    parser.add_argument("--config", metavar="FILE", help="with --for: use this config, not the nearest")
    output.add_arguments(parser, "rules")


def run(arguments: argparse.Namespace) -> int:
    result = rules.describe(arguments.name)
    if arguments.model:
        config = arguments.config and normalize(arguments.config)
        result = rules.applying_to(normalize(arguments.model), config, arguments.name)
    output.emit(result, arguments)
    return 0
