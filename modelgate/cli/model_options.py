"""The options of every command that reads a model."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from modelgate.core.errors import ReadError
from modelgate.core.options import amounts
from modelgate.core.read_options import ReadOptions
from modelgate.core.setup import MICROCONTROLLERS, Setup
from modelgate.formats import options
from modelgate.sources.paths import given

if TYPE_CHECKING:
    from modelgate.analysis.analysis import Analysis, InputShapes


def add_arguments(parser: argparse.ArgumentParser, tags_flag: str = "--tags") -> None:
    group = parser.add_argument_group("reading a model")
    group.add_argument(tags_flag, dest="tags", metavar="A,B", help="a SavedModel's tag set (default: serve)")
    group.add_argument("--signature", metavar="KEY", help="the signature whose interface and cost count")
    group.add_argument("--checkpoint", metavar="PREFIX", help="a TensorFlow graph's checkpoint")
    group.add_argument("--fetch", action="store_true", help="download what is needed from Git LFS, DVC or a URL")
    group.add_argument("--max-download", metavar="SIZE", type=checked(amounts.size), help="its cap (default: 50 GB)")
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
    parser.add_argument("--labels", metavar="ARRAY", help="their right answers: an array of that file, or an .npy file")


def add_target(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where it runs")
    group.add_argument("--compressed", action="store_true", help="measure the download, which reads every byte")
    group.add_argument("--target", choices=MICROCONTROLLERS, help="size TFLite Micro's arena for this core")
    group.add_argument("--context", metavar="N", type=checked(amounts.positive), help="size a language model's cache")
    group.add_argument("--batch", metavar="N", type=checked(amounts.positive), help="for this many sequences")
    group.add_argument("--cache-dtype", metavar="T", type=checked(amounts.cache_dtype), help="float16, q8_0 and so on")


def setup(arguments: argparse.Namespace) -> Setup:
    wanted = ["compressed_bytes"] if vars(arguments).get("compressed") else []
    given = vars(arguments).get
    return Setup(frozenset(wanted), given("target"), given("context"), given("batch"), given("cache_dtype"))


def checked(convert: Callable[[str], object]) -> Callable[[str], object]:
    def parse(text: str) -> object:
        try:
            return convert(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return parse


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    return options.read_options(arguments.tags, arguments.signature, arguments.checkpoint)


def input_shapes(arguments: argparse.Namespace) -> InputShapes:
    return dict(arguments.input_shape)


def load(path: str, arguments: argparse.Namespace, *, takes_unread: bool = False) -> Analysis:
    from modelgate.formats import loading
    from modelgate.sources.stack import Stack

    analysis = loading.load(
        Stack(fetch=arguments.fetch), given(path), read_options(arguments), input_shapes(arguments), setup(arguments)
    )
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
