"""The scale and the bias that a model applies to an input which callers pass as an image."""

from collections import Counter
from collections.abc import Iterator

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.function import lowering
from modelgate.analysis.shapes import folding
from modelgate.core import dtypes
from modelgate.core.flow import Flow
from modelgate.core.model import TensorAttribute

_COLOURS = 3


def scalings(analysis: Analysis) -> Iterator[tuple[str, list[float], list[float]]]:
    """Yields each image input's name, and the scale and the bias of each colour that its first operators add up to."""
    if (flow := analysis.once(lowering.lower)) is None:
        return
    ports = analysis.model.inputs or ()
    for at, node in enumerate(flow.nodes):
        if node.kind == "input" and ports[node.size].dtype in dtypes.IMAGES:
            scales, biases = [1.0] * _COLOURS, [0.0] * _COLOURS
            for kind, values in _first_arithmetic(flow, at):
                for colour, value in enumerate((values * _COLOURS)[:_COLOURS]):
                    if kind in ("add", "sub"):
                        biases[colour] += value if kind == "add" else -value
                    else:
                        factor = value if kind == "mul" else 1 / value
                        scales[colour], biases[colour] = scales[colour] * factor, biases[colour] * factor
            yield ports[node.size].name, scales, biases


def _first_arithmetic(flow: Flow, start: int) -> Iterator[tuple[str, tuple[float, ...]]]:
    """Yields the kind and the constant of each node that first scales or shifts an input by colour."""
    readers = Counter(source for node in flow.nodes for source in node.inputs)
    for at, node in enumerate(flow.nodes):
        if start not in node.inputs:
            continue
        if readers[start] > 1 or node.inputs[0] != start:
            return
        if node.kind != "transpose":
            values = _values(flow, node.inputs[-1]) if node.kind in ("add", "sub", "mul", "div") else ()
            if len(values) not in (1, _COLOURS) or (node.kind == "div" and not all(values)):
                return
            yield node.kind, values
        start = at


def _values(flow: Flow, at: int) -> tuple[float, ...]:
    if flow.nodes[at].kind != "constant":
        return ()
    if (stored := flow.stored.get(at)) is None:
        return flow.nodes[at].numbers
    return folding.constant(TensorAttribute(stored.weight.dtype, stored.shape, stored.weight.values)).value or ()
