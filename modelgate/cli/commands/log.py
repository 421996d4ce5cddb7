"""Show a model's figures at each commit or tag, and the step that added most.

It follows the first parents of HEAD, across renames, and reads git's objects without checking anything out.
"""

import argparse

from modelgate.cli import model_options, output
from modelgate.core.options import amounts
from modelgate.gate.request import Request
from modelgate.sources.paths import given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="PATH", help="any of the model's files, or its folder")
    parser.add_argument("--tags", dest="at_tags", action="store_true", help="a row for each git tag, not each commit")
    parser.add_argument("--limit", metavar="N", type=model_options.checked(amounts.positive), help="only the N newest")
    parser.add_argument("--config", metavar="FILE", help="take budgets and input shapes from this config")
    parser.add_argument("--plugin", metavar="FILE", action="append", default=[], help="a Python file with its rules")
    output.add_arguments(parser, "log")
    model_options.add_arguments(parser, tags_flag="--tag-set")


def run(arguments: argparse.Namespace) -> int:
    from modelgate.tools.log import log

    request = Request(
        config=arguments.config and given(arguments.config),
        read_options=model_options.read_options(arguments),
        input_shapes=model_options.input_shapes(arguments),
        fetch=arguments.fetch,
        plugins=tuple(arguments.plugin),
    )
    output.emit(log(arguments.model, request, at_tags=arguments.at_tags, limit=arguments.limit), arguments)
    return 0
