"""Where a graph multiplies in integers, if its tensors are all declared as floats and a runtime fuses the rest."""

from modelgate.analysis.graph import wiring
from modelgate.core.dialect import Dialect, Precision
from modelgate.core.dtypes import is_integer
from modelgate.core.model import Graph, Op, TensorKey

_MOST_HOPS = 8


def of_products(dialect: Dialect, mark: str) -> Precision:
    """Sorts a model's matrix products and convolutions into integer, hybrid and float ones.

    An activation counts as quantized if it comes from an operator of the type `mark`.
    """
    found = Precision([], [], [])
    for graph in dialect.model.graphs.values():
        for op in graph.ops:
            if not (operator := dialect.describe(op)).has_macs:
                continue
            kernels = (_sources(dialect, graph, key)[1] for key in wiring.present(op, operator.kernels))
            if any(source.type == mark for source in _sources(dialect, graph, wiring.given(op, operator.data))[0]):
                found.integer.append(op)
            elif any(graph.tensor(key).weight and is_integer(graph.tensor(key).dtype) for key in kernels):
                found.hybrid.append(op)
            else:
                found.floating.append(op)
    return found


def _sources(dialect: Dialect, graph: Graph, key: TensorKey | None) -> tuple[list[Op], TensorKey]:
    """Follows a tensor back through reshapes and dequantization.

    Returns those operators, and the tensor before them.
    """
    passed: list[Op] = []
    while (op := wiring.producer(graph, key)) and op.inputs and len(passed) < _MOST_HOPS:
        operator = dialect.describe(op)
        if not (operator.moves_only or operator.like == "MaxPool"):
            break
        passed.append(op)
        key = op.inputs[0]
    return passed, "" if key is None else key
