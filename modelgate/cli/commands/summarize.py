"""Show statistics and histograms of a model's weights and activations."""

import argparse
import re

from modelgate.analysis.run import running
from modelgate.cli import model_options, output
from modelgate.core.errors import ModelgateError
from modelgate.sources.paths import given
from modelgate.tools import summarize


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="any of the model's files, or its folder")
    parser.add_argument(
        "--collection", choices=summarize.COLLECTIONS, default="all", help="default: all, every stored weight"
    )
    parser.add_argument("--filter", metavar="REGEX", type=_pattern, default="", help="matched at the start of a name")
    parser.add_argument(
        "--inputs", metavar="FILE", help="run the model on the samples in this .npz or .npy, and show its activations"
    )
    parser.add_argument("--tensorboard", metavar="DIR", help="also write an event file for TensorBoard here")
    output.add_arguments(parser, "summarize")
    model_options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.collection == "activations" and not arguments.inputs:
        raise ModelgateError("activations come from running the model. Give it samples with --inputs FILE.npz.")
    if arguments.tensorboard and (remedy := running.missing_package("tensorboard", "tensorboard")):
        raise ModelgateError(f"--tensorboard needs TensorBoard, which is not installed. {remedy}")
    samples = given(arguments.inputs) if arguments.inputs else None
    analysis = model_options.load(arguments.model, arguments)
    result = summarize.summarize(analysis, arguments.collection, arguments.filter, samples)
    if arguments.tensorboard:
        from modelgate.report import event_files

        event_files.write(result, arguments.tensorboard)
    output.emit(result, arguments)
    return 0


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError) as error:
        cause = f"{text!r} is not a regular expression ({error})"
        raise argparse.ArgumentTypeError(f"{cause}; `.*` stands for any text") from error
