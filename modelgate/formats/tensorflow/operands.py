"""This module checks each stock TensorFlow operator's input types against its definition and attributes."""

from collections.abc import Iterator

from modelgate.core import display
from modelgate.core.dialect import Fault
from modelgate.core.model import Graph, Model, Op
from modelgate.formats.tensorflow import facts


def faults(model: Model) -> Iterator[Fault]:
    """Yields the operators that TensorFlow refuses to import, those of one type and one mistake together."""
    misused: dict[tuple[str, str], list[Op]] = {}
    for graph, op in model.find_ops(facts.is_stock):
        if op.inputs and op.type not in op.calls and (misuse := _misuse(graph, op)):
            misused.setdefault((op.type, misuse), []).append(op)
    return (Fault(kind, misuse, "export it again", ops) for (kind, misuse), ops in misused.items())


def _misuse(graph: Graph, op: Op) -> str | None:
    # The types come without end where an attribute declares a huge count, so only the inputs bound the loop.
    for key, (argument, wanted) in zip(op.inputs, facts.input_types(op.type, op.attributes), strict=False):
        found = None if key is None else graph.tensor(key).dtype
        if found and wanted and found != wanted:
            return f"has operands of different types: its input {display.shorten(argument)} is {found}, not {wanted}"
    return None
