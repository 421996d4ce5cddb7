"""Show what changed between two versions of a model, and why."""

import argparse

from modelgate.cli import model_options, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a model, or one in git as REV:path")
    parser.add_argument("new", metavar="NEW", help="the same")
    model_options.add_samples(parser, "run both on these samples, and compare their answers")
    output.add_arguments(parser, "diff")
    model_options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from modelgate.tools import diff

    options, shapes = model_options.read_options(arguments), model_options.input_shapes(arguments)
    given = arguments.old, arguments.new, options, shapes, arguments.fetch, arguments.inputs, arguments.labels
    output.emit(diff.diff(*given, with_weights=arguments.format != "text"), arguments)
    return 0
