"""The scaling that a `Dequantize` gives its weight."""

from modelgate.analysis.weights.scales import number, stored_weight
from modelgate.core import dtypes
from modelgate.core.dialect import Dialect
from modelgate.core.model import Graph, Op, Scaling


def scaling(dialect: Dialect, graph: Graph, op: Op) -> Scaling:
    low, high = (number(stored_weight(dialect, graph, key)) for key in op.inputs[1:])
    dtype, mode = str(op.attributes.get("T")), op.attributes.get("mode")
    steps = 2 ** dtypes.BITS.get(dtype, 8) - 1
    lowest = 0 if dtype.startswith("qu") else -(steps + 1) // 2
    if mode == "SCALED":
        below = low / (lowest + bool(op.attributes.get("narrow_range"))) if lowest else 0
        return Scaling((max(below, high / (lowest + steps)),))
    step = (high - low) / steps
    if not 0 < step < float("inf"):
        # The range is a single value. A tiny scale and a huge zero point map every stored number to it.
        return Scaling((low * 2.0**-100,), (-(2.0**100),))
    return Scaling((step,), (lowest - (round(low / step) if mode == "MIN_FIRST" else low / step),))
