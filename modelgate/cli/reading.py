"""The options of every command that reads a model."""

import argparse
import re

from modelgate.analysis.analysis import Analysis, InputShapes
from modelgate.core.errors import ReadError
from modelgate.core.model import ReadOptions
from modelgate.formats import loading
from modelgate.sources.paths import normalize
from modelgate.sources.stack import Stack


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a model")
    group.add_argument("--tags", metavar="A,B", help="a SavedModel's tag set (default: serve)")
    group.add_argument("--signature", metavar="KEY", help="the signature whose interface and cost count")
    group.add_argument("--checkpoint", metavar="PREFIX", help="a TensorFlow graph's checkpoint")
    group.add_argument(
        "--input-shape",
        metavar="NAME=1,224,224,3",
        action="append",
        type=_input_shape,
        default=[],
        help="the sizes of an input, for compute and memory figures; repeat for each input",
    )


def add_samples(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--inputs", metavar="FILE", help=f"{purpose}: an .npz or .npy file, or `random`")
    parser.add_argument("--labels", metavar="ARRAY", help="their classes: an array of that file, or an .npy file")


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    return loading.read_options(arguments.tags, arguments.signature, arguments.checkpoint)


def input_shapes(arguments: argparse.Namespace) -> InputShapes:
    return dict(arguments.input_shape)


def load(path: str, arguments: argparse.Namespace, *, takes_unread: bool = False) -> Analysis:
    analysis = loading.load(Stack(), normalize(path), read_options(arguments), input_shapes(arguments))
    if analysis.model.seems and not takes_unread:
        cause = f"this seems to be {analysis.model.seems}, which modelgate cannot read"
        raise ReadError(analysis.model.path, cause, "Name the model that it was converted from.")
    return analysis


def _input_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    parts = [part for part in re.split(r"[\sx,]+", sizes.strip("[]() ")) if part]
    if not name or not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and whole sizes, such as image=1,224,224,3")
    return name, tuple(map(int, parts))
