"""The options of the commands that apply a config."""

import argparse

from modelgate.cli import output, reading
from modelgate.gate.request import Request
from modelgate.sources.paths import normalize


class _LastWins(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: object, option: str | None = None
    ) -> None:
        if earlier := getattr(namespace, self.dest):
            output.tell(
                f"warning: {option} is given twice, and the last wins: {earlier} is not used. `extends` joins configs."
            )
        setattr(namespace, self.dest, value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", metavar="FILE", action=_LastWins, help="use this config for all models, not the nearest to each"
    )
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    output.add_arguments(parser, "check")
    reading.add_arguments(parser)


def request(arguments: argparse.Namespace) -> Request:
    config = arguments.config and normalize(arguments.config)
    return Request(config, arguments.strict, reading.read_options(arguments), reading.input_shapes(arguments))
