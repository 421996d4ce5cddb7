"""Write a modelgate.yaml that today's sound models pass."""

import argparse

from modelgate.cli import model_options, output
from modelgate.config.finder import NAMES, Configs
from modelgate.core import display
from modelgate.core.errors import ModelgateError
from modelgate.core.options import amounts
from modelgate.core.results.check import EXIT_CODES
from modelgate.gate.request import Request
from modelgate.gate.select.selection import select
from modelgate.sources.paths import given
from modelgate.sources.stack import Stack
from modelgate.tools import init


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="models, or folders to search (default: this folder)")
    parser.add_argument("--headroom", type=_headroom, default=0.1, metavar="PERCENT", help="default: 10%%")
    parser.add_argument("--stdout", action="store_true", help="print the config, and write no file")
    model_options.add_samples(parser, "also write the rules that run each model on these samples")
    model_options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if not arguments.stdout and (existing := Configs(Stack()).path_in(".")):
        raise ModelgateError(f"{existing} already exists, and init never overwrites. `--stdout` prints a new config.")
    if arguments.labels and not arguments.inputs:
        raise ModelgateError("labels need their samples. Give those with --inputs FILE.npz.")
    request = Request(
        fetch=arguments.fetch,
        read_options=model_options.read_options(arguments),
        input_shapes=model_options.input_shapes(arguments),
    )
    selection, notes = select(list(map(given, arguments.paths)) or ["."], Configs(Stack())), list[str]()
    if not arguments.stdout:
        selection, notes = init.without_nested(selection)
    for note in notes:
        output.tell(f"note: {note}")
    text, models, errors = init.write(selection, request, arguments.headroom, arguments.inputs, arguments.labels)
    for error in errors.values():
        output.tell_error(error)
    for model in models:
        for fault in model.faults:
            advice = "".join(f"; {line}" for line in fault.details[-1:])
            output.tell(f"error: {model.path} is broken, and will fail {fault.rule}: {fault.message}{advice}")
    if not models:
        raise ModelgateError("no readable model was found, so no config was written. Name a model or its folder.")
    output.write(text, None if arguments.stdout else NAMES[0])
    if not arguments.stdout:
        output.tell(f"wrote {NAMES[0]} for {display.plural(len(models), 'model')}. Next: `modelgate check`.")
    return EXIT_CODES["error" if errors else "fail" if any(model.faults for model in models) else "pass"]


def _headroom(text: str) -> float:
    """Parses `--headroom`, for which `10%`, `10` and `0.1` are the same."""
    try:
        return amounts.share(text if text.endswith("%") or float(text) < 1 else f"{text}%")
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage, such as 10%") from error
