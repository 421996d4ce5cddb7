"""The options of the commands that apply a config."""

import argparse

from modelgate.cli import output, reading
from modelgate.gate.request import Request
from modelgate.sources.paths import normalize


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="use this config for all models, not the nearest to each")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    output.add_arguments(parser, "check")
    reading.add_arguments(parser)


def request(arguments: argparse.Namespace) -> Request:
    config = arguments.config and normalize(arguments.config)
    return Request(config, arguments.strict, reading.read_options(arguments), reading.input_shapes(arguments))
