"""Write a modelgate.yaml that today's sound models pass."""

import argparse

from modelgate.cli import model_options, output
from modelgate.config.config import Config
from modelgate.config.drafts import Drafts
from modelgate.config.finder import NAMES, Configs
from modelgate.core import display
from modelgate.core.activations import RANDOM
from modelgate.core.errors import ModelgateError
from modelgate.core.options import amounts
from modelgate.core.results.check import EXIT_CODES
from modelgate.core.units import HEADROOM
from modelgate.gate.request import Request
from modelgate.gate.select.selection import select
from modelgate.sources.paths import checkout, given
from modelgate.sources.stack import Stack
from modelgate.tools import init
from modelgate.tools.init import closing, text
from modelgate.tools.init.samples import Samples


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="models, or folders to search (default: this folder)")
    parser.add_argument("--headroom", type=_headroom, default=HEADROOM, metavar="PERCENT", help="default: 10%%")
    parser.add_argument("--update", action="store_true", help="add entries for the models that have none")
    parser.add_argument("--stdout", action="store_true", help="print the config or the update, and write no file")
    purpose = "also write the rules that run each model on the samples that fit it: .npz or .npy files, or `random`"
    parser.add_argument("--inputs", metavar="FILE", nargs="+", action="append", default=[], help=purpose)
    purpose = "their right answers: an array of those files, or an .npy file; may be repeated"
    parser.add_argument("--labels", metavar="ARRAY", action="append", default=[], help=purpose)
    model_options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    configs = Configs(Stack())
    existing = configs.path_for(".") if arguments.update else configs.path_in(".")
    if existing and not (arguments.stdout or arguments.update):
        raise ModelgateError(
            f"{existing} already exists, and init never overwrites. "
            "`--update` adds entries for new models, and `--stdout` prints a new config."
        )
    if existing and existing != configs.path_in("."):
        raise ModelgateError(f"this folder follows {existing}. Run `--update` in the folder of that config.")
    if arguments.labels and not arguments.inputs:
        raise ModelgateError("labels need their samples. Give those with --inputs FILE.npz.")
    updated = existing if arguments.update else None
    found = _find_families(arguments, configs, is_update=bool(updated))
    if updated:
        _update(arguments, configs.load(updated), found)
    elif not found.families:
        raise ModelgateError("no readable model was found, so no config was written. Name a model or its folder.")
    else:
        output.write(text.config(found.families, arguments.headroom), None if arguments.stdout else NAMES[0])
        if ignored := list(dict.fromkeys(rule for model in found.models for rule, _ in model.findings)):
            output.tell(f"note: today's warnings of {display.listing(ignored, 6)} are under `ignore`")
    if found.families and not arguments.stdout:
        _conclude(found, f"added entries to {updated}" if updated else f"wrote {NAMES[0]}")
    return EXIT_CODES["error" if found.errors else "fail" if any(model.faults for model in found.models) else "pass"]


def _find_families(arguments: argparse.Namespace, configs: Configs, is_update: bool) -> init.Surveyed:
    request = Request(
        fetch=arguments.fetch,
        read_options=model_options.read_options(arguments),
        input_shapes=model_options.input_shapes(arguments),
    )
    # The models' paths may follow the samples.
    paths = [
        name for names in arguments.inputs for name in names[1:] if not name.lower().endswith((".npz", ".npy", RANDOM))
    ]
    samples = Samples([name for names in arguments.inputs for name in names if name not in paths], arguments.labels)
    selection, notes = select(list(map(given, (*arguments.paths, *paths))) or ["."], configs), list[str]()
    if is_update or not arguments.stdout:
        selection, notes = init.without_nested(selection)
    found = init.find_families(selection, request, samples, is_update)
    for note in (*notes, *(f"{model.path}: {note}" for model in found.models for note in model.notes)):
        output.tell(f"note: {note}")
    for error in found.errors.values():
        output.tell_error(error)
    for model in found.models:
        for fault in model.faults:
            advice = "".join(f"; {line}" for line in fault.details[-1:])
            output.tell(f"error: {model.path} is broken, and will fail {fault.rule}: {fault.message}{advice}")
    return found


def _update(arguments: argparse.Namespace, config: Config, found: init.Surveyed) -> None:
    drafts = Drafts()
    init.add_entries(drafts, config, found.families, arguments.headroom)
    output.show_edit(drafts.differences())
    if not arguments.stdout:
        drafts.write()
    if not found.families:
        output.tell(f"nothing to add: every readable model has an entry in {config.path}.")


def _conclude(found: init.Surveyed, done: str) -> None:
    count, configs = len(found.families), Configs(Stack())
    families = f" in {count:,} {'family' if count == 1 else 'families'}" if found.models[1:] else ""
    output.tell(f"{done} for {display.plural(len(found.models), 'model')}{families}.")
    setup = closing.git_setup(configs.tree, found.models) if checkout() else []
    lines = ["", "To have git explain a changed model, run:", *(f"  {line}" for line in setup)] if setup else []
    lines += closing.runtimes(found.models)
    output.write(
        "".join(f"{display.inert(line)}\n" for line in (*lines, "", *closing.coverage(configs, found.models))), None
    )


def _headroom(text: str) -> float:
    """Parses `--headroom`, for which `10%`, `10` and `0.1` are the same."""
    try:
        return amounts.share(text if text.endswith("%") or float(text) < 1 else f"{text}%")
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage, such as 10%") from error
