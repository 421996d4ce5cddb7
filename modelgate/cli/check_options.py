"""The options of the commands that apply a config."""

import argparse
import sys

from modelgate.cli import model_options, output
from modelgate.gate.request import Request
from modelgate.sources.paths import given


class _LastWins(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: object, option: str | None = None
    ) -> None:
        if earlier := getattr(namespace, self.dest):
            output.tell(
                f"warning: {option} is given twice, and the last wins: {earlier} is not used. `extends` joins configs."
            )
        setattr(namespace, self.dest, value)


class _Once(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: object, option: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{option} is given twice, and neither may be dropped. Have one extend the other.")
        setattr(namespace, self.dest, value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", metavar="FILE", action=_LastWins, help="use this config for all models, not the nearest to each"
    )
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument("--fail-on-loosened", action="store_true", help="fail if the change loosens a setting")
    add_company_arguments(parser)
    output.add_arguments(parser, "check")
    model_options.add_arguments(parser)


def add_company_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--policy", metavar="FILE|NAME", action=_Once, help="a second config, which the repository's cannot loosen"
    )
    parser.add_argument("--plugin", metavar="FILE", action="append", default=[], help="a Python file with rules")
    parser.add_argument(
        "--allow-url", metavar="PREFIX", action="append", default=[], help="follow a config's URLs under this one"
    )


def add_base_arguments(parser: argparse.ArgumentParser, default: str = "") -> argparse._ArgumentGroup:
    group = parser.add_argument_group("comparing with a base")
    meaning = f"compare with where HEAD left REV{default}; `auto` asks the CI's event"
    group.add_argument("--base", metavar="REV", help=meaning)
    group.add_argument("--against", metavar="PATH|URL", help="compare with another model, folder or release")
    group.add_argument("--baseline", metavar="FILE", help="compare with this saved baseline")
    return group


def request_with_base(arguments: argparse.Namespace) -> Request:
    baseline = arguments.baseline and given(arguments.baseline)
    return request(arguments)._replace(base=arguments.base, baseline=baseline, against=arguments.against)


def request(arguments: argparse.Namespace) -> Request:
    config = arguments.config and given(arguments.config)
    own = Request(
        config, arguments.strict, model_options.read_options(arguments), model_options.input_shapes(arguments)
    )
    return own._replace(
        fetch=arguments.fetch,
        # macOS has `fork` too, but its system libraries do not survive it.
        may_fork=sys.platform == "linux" and not _has_threads(),
        policy=arguments.policy,
        plugins=tuple(arguments.plugin),
        fail_on_loosened=arguments.fail_on_loosened,
    )


def _has_threads() -> bool:
    return "threading" in sys.modules and sys.modules["threading"].active_count() > 1
