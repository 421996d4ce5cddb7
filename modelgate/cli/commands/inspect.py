"""Show what is in a model.

With no listing asked for, it gives a summary on one screen.
"""

import argparse

from modelgate.cli import model_options, output
from modelgate.tools.inspect import inspection
from modelgate.tools.inspect.listings import Listings, extend


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="any of the model's files, or its folder")
    output.add_arguments(parser, "inspect")
    parser.add_argument(
        "--digest", action="store_true", help="print the digest even of a large model, for `measurements`"
    )
    group = parser.add_argument_group("listings")
    kinds = group.add_mutually_exclusive_group()
    kinds.add_argument("--weights", action="store_true", help="every weight, then the totals")
    kinds.add_argument("--vars", action="store_true", help="the same, for variables alone")
    group.add_argument("--ops", action="store_true", help="every operator of the main graph, with its outputs")
    group.add_argument(
        "--match", metavar="GLOB", action="append", default=[], help="narrow those lists by name; may be repeated"
    )
    group.add_argument("--io", action="store_true", help="all inputs and outputs")
    group.add_argument("--resolver", action="store_true", help="the kernels that TFLite Micro firmware must register")
    group.add_argument(
        "-v",
        "--verbose",
        type=int,
        choices=(0, 1, 2),
        help="each subgraph: 0 counts and memory, 1 (or -v alone) also each operator, 2 also its cost",
    )
    for noun, ways in (("tensor", "index, name"), ("operator", "index, name, type")):
        group.add_argument(
            f"--{noun}", metavar="ID", nargs="*", action="extend", help=f"just these {noun}s, by {ways} or glob"
        )
    model_options.add_arguments(parser)
    model_options.add_target(parser)


def run(arguments: argparse.Namespace) -> int:
    analysis = model_options.load(arguments.model, arguments, takes_unread=True)
    request = Listings(
        weights=arguments.weights,
        variables=arguments.vars,
        ops=arguments.ops,
        io=arguments.io,
        resolver=arguments.resolver,
        match=arguments.match,
        level=arguments.verbose,
        tensors=arguments.tensor,
        operators=arguments.operator,
        steps=arguments.format == "html",
    )
    result = inspection.with_digest(inspection.inspect(analysis), analysis, arguments.digest)
    output.emit(extend(result, analysis, request), arguments)
    return 0


def prepare_arguments(arguments: list[str]) -> list[str]:
    """Returns the arguments arranged so that in `-v model.tflite` the model is not taken for the level."""
    following = [*arguments[1:], ""]
    return [
        "--verbose=1" if given in ("-v", "--verbose") and not after.isdecimal() else given
        for given, after in zip(arguments, following, strict=False)
    ]
