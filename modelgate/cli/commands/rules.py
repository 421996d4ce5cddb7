"""List the rules and packs, explain one, or show what applies to a model."""

import argparse

from modelgate.cli import check_options, output
from modelgate.gate.request import Request
from modelgate.sources.paths import given
from modelgate.tools import rules


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="RULE", help="a rule or a pack")
    parser.add_argument("--for", dest="model", metavar="PATH", help="show what applies to this model, and from where")
    parser.add_argument("--config", metavar="FILE", help="with --for: use this config, not the nearest")
    check_options.add_company_arguments(parser)
    output.add_arguments(parser, "rules")


def run(arguments: argparse.Namespace) -> int:
    config = arguments.config and given(arguments.config)
    configs = Request(config, policy=arguments.policy, plugins=tuple(arguments.plugin)).configs()
    result = rules.describe(arguments.name, configs[0].catalog)
    if arguments.model:
        result = rules.applying_to(given(arguments.model), configs, arguments.name)
    for failure in configs[0].catalog.failures:
        output.tell(f"warning: {failure}")
    output.emit(result, arguments)
    return 0
