"""Where ONNX's operators take the scales and zero points of a quantized weight."""

from collections.abc import Iterator

from modelgate.analysis.graph import wiring
from modelgate.analysis.weights.scales import number, stored_weight
from modelgate.core.dialect import Dialect
from modelgate.core.errors import UndecodableError
from modelgate.core.model import Graph, Numbers, Op, Scaling, Weight

# For each quantized input of an ONNX operator: the inputs that are its scale and zero point, and the scales' axis.
_BOTH_OPERANDS = {0: (1, 2, -1), 3: (4, 5, -1)}
_INPUTS = {
    "DequantizeLinear": {0: (1, 2, 1)},
    "QLinearConv": {3: (4, 5, 0)},
    "QLinearMatMul": _BOTH_OPERANDS,
    "QLinearAdd": _BOTH_OPERANDS,
    "QLinearMul": _BOTH_OPERANDS,
    "QGemm": _BOTH_OPERANDS,
    "DynamicQuantizeMatMul": {1: (2, 3, -1)},
    "MatMulIntegerToFloat": {1: (3, 5, -1)},
    "QAttention": {1: (4, 7, -1)},
    "MatMulNBits": {1: (2, 3, -1)},
    "GatherBlockQuantized": {0: (2, 3, 1)},
}
# A bias in units of its input's scale times its kernel's.
_BIASES = {"QLinearConv": 8, "QGemm": 6}


def scalings(dialect: Dialect, graph: Graph, op: Op, place: int) -> Iterator[Scaling]:
    def stored(index: int) -> Weight:
        return stored_weight(dialect, graph, wiring.given(op, index))

    def optional(index: int) -> Numbers:
        return stored(index) if wiring.given(op, index) else ()

    def whole(*names: str, default: int = 0) -> int:
        return next((value for name in names if isinstance(value := op.attributes.get(name), int)), default)

    kind = op.type.removeprefix("com.microsoft::")
    if found := _INPUTS.get(kind, {}).get(place):
        axis = 0 if whole("transB") else whole("axis", "quantize_axis", default=found[2])
        block = whole("block_size", default=128 if kind == "GatherBlockQuantized" else 0)
        scaling = Scaling(stored(found[0]), optional(found[1]), axis, block)
        if kind == "MatMulNBits" and wiring.given(op, 4):
            raise UndecodableError("its blocks are reordered")
        yield scaling._replace(packed=(whole("bits", default=4), whole("K"))) if kind == "MatMulNBits" else scaling
    elif _BIASES.get(kind) == place:
        yield Scaling(stored(4), factor=number(stored(1)))
    elif kind in ("MatMulInteger", "ConvInteger") and place == 1:
        yield Scaling(_scale_applied_later(graph, op), optional(3), -1 if kind == "MatMulInteger" else 0)
    elif kind == "Gather" and place == 0:
        for user in wiring.readers(graph, op):
            if user.type == "DequantizeLinear" and user.inputs[0] == op.outputs[0]:
                yield from scalings(dialect, graph, user, 0)


def _scale_applied_later(graph: Graph, op: Op) -> Weight:
    """Returns the kernel's scale under dynamic quantization, which is applied to the integer product after a cast."""

    def users(of: Op, kind: str) -> Iterator[Op]:
        return (user for user in wiring.readers(graph, of) if user.type == kind)

    for multiply in (multiply for cast in users(op, "Cast") for multiply in users(cast, "Mul")):
        scales = (graph.producers[key] for key in filter(None, multiply.inputs) if key in graph.producers)
        for key in (key for both in scales if both.type == "Mul" for key in both.inputs if key):
            if weight := graph.tensor(key).weight:
                return weight
    raise UndecodableError(f"its scale is not stored with its {op.type}")
