"""The options that name traces, which `profile` and `advise` share."""

import argparse
import os

from modelgate.cli import model_options
from modelgate.sources.paths import given, normalize
from modelgate.tools.profile import profile, trace_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("measurements")
    group.add_argument(
        "--trace",
        metavar="FILE",
        nargs="+",
        action="extend",
        default=[],
        help="TensorFlow RunMetadata or ONNX Runtime profile JSON; each run in them is a step, numbered from 0",
    )
    group.add_argument("--step", metavar="N", type=int, default=-1, help="use this step (default: -1, the mean of all)")


def add_op_log(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--op-log", metavar="FILE", help="tfprof's OpLog: Python stacks, FLOPs and more types")


def load(arguments: argparse.Namespace) -> profile.Subject:
    analysis = model_options.load(arguments.model, arguments)
    # tfprof takes its list with commas.
    paths = [path for given in arguments.trace for path in ([given] if os.path.exists(given) else given.split(","))]
    trace = trace_files.read_traces(analysis, list(map(normalize, paths)))
    log = trace_files.read_op_log(analysis, given(arguments.op_log)) if arguments.op_log else {}
    return profile.subject(analysis, trace, log, None if arguments.step < 0 else arguments.step)
