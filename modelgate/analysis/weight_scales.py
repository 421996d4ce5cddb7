"""Where each format keeps the scales and zero points of a quantized weight."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from modelgate.analysis import wiring
from modelgate.analysis.metrics import Analysis
from modelgate.analysis.values import UndecodableError, load
from modelgate.analysis.weight_names import Use, users_by_weight
from modelgate.core import dtypes
from modelgate.core.model import Graph, Model, Op, TensorKey, Weight

Numbers = Weight | Sequence[float]


class Scaling(NamedTuple):
    """real = (stored - zero point) * scale * factor: for the whole, each index along `axis`, or each block of them."""

    scales: Numbers
    zero_points: Numbers = ()
    axis: int = 0
    block: int = 0
    factor: float = 1.0
    # MatMulNBits packs elements of this many bits into bytes, in rows of this many elements.
    packed: tuple[int, int] | None = None


# For each quantized input of an ONNX operator: the inputs that are its scale and zero point, and the scales' axis.
_BOTH_OPERANDS = {0: (1, 2, -1), 3: (4, 5, -1)}
_ONNX_INPUTS = {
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
_ONNX_BIASES = {"QLinearConv": 8, "QGemm": 6}


def scalings(analysis: Analysis) -> Mapping[Weight, Scaling | str]:
    """For each quantized weight, its scaling, or why that is not known."""
    found: dict[Weight, Scaling | str] = {}
    model, users = analysis.model, analysis.once(users_by_weight)
    homes = {t.weight: graph for graph in model.graphs.values() for t in graph.tensors.values() if t.quantization}
    for weight in model.weights:
        if dtypes.is_float(weight.dtype) and dtypes.BITS.get(weight.dtype, 0) > 8:
            continue
        try:
            scaling = _own(model, homes.get(weight), weight) or next(_by_users(model, users.get(weight, ())), None)
        except UndecodableError as error:
            found[weight] = str(error)
            continue
        if scaling:
            found[weight] = scaling
    return found


def _own(model: Model, graph: Graph | None, weight: Weight) -> Scaling | None:
    own = weight.quantization
    if own is None:
        return None
    if own.tensors and graph:
        scales, *zero_points = (_stored(model, graph, key) for key in own.tensors)
        return Scaling(scales, next(iter(zero_points), ()), -1 if own.block_size else 0, own.block_size)
    # Old converters gave a bias the axis of its kernel.
    return Scaling(own.scales, own.zero_points, own.axis if len(weight.shape) > 1 else 0) if own.scales else None


def _by_users(model: Model, users: Sequence[Use]) -> Iterator[Scaling]:
    for graph, op, key in users:
        if key not in op.inputs:
            continue
        if model.dialect == "onnx":
            yield from _onnx(model, graph, op, op.inputs.index(key))
        elif op.type == "Dequantize" and len(op.inputs) == 3 and op.inputs[0] == key:
            yield _tensorflow(model, graph, op)


def _stored(model: Model, graph: Graph, key: TensorKey | None) -> Weight:
    if key is not None:
        graph, key = wiring.origin(model, graph, key)
        if weight := graph.tensor(key).weight:
            return weight
    raise UndecodableError("its scale is computed when the model runs")


def _number(weight: Weight) -> float:
    if weight.params != 1 or weight.dtype.startswith("complex"):
        raise UndecodableError(f"{weight.name} is not one number")
    return float(load(weight).item())


def _onnx(model: Model, graph: Graph, op: Op, place: int) -> Iterator[Scaling]:
    def stored(index: int) -> Weight:
        return _stored(model, graph, wiring.given(op, index))

    def optional(index: int) -> Numbers:
        return stored(index) if wiring.given(op, index) else ()

    def whole(*names: str, default: int = 0) -> int:
        return next((value for name in names if isinstance(value := op.attributes.get(name), int)), default)

    kind = op.type.removeprefix("com.microsoft::")
    if found := _ONNX_INPUTS.get(kind, {}).get(place):
        axis = 0 if whole("transB") else whole("axis", "quantize_axis", default=found[2])
        block = whole("block_size", default=128 if kind == "GatherBlockQuantized" else 0)
        scaling = Scaling(stored(found[0]), optional(found[1]), axis, block)
        if kind == "MatMulNBits" and wiring.given(op, 4):
            raise UndecodableError("its blocks are reordered")
        yield scaling._replace(packed=(whole("bits", default=4), whole("K"))) if kind == "MatMulNBits" else scaling
    elif _ONNX_BIASES.get(kind) == place:
        yield Scaling(stored(4), factor=_number(stored(1)))
    elif kind in ("MatMulInteger", "ConvInteger") and place == 1:
        yield Scaling(_scale_applied_later(graph, op), optional(3), -1 if kind == "MatMulInteger" else 0)
    elif kind == "Gather" and place == 0:
        for user in wiring.readers(graph, op):
            if user.type == "DequantizeLinear" and user.inputs[0] == op.outputs[0]:
                yield from _onnx(model, graph, user, 0)


def _scale_applied_later(graph: Graph, op: Op) -> Weight:
    """Dynamic quantization casts the integer product, and multiplies it by (input scale * kernel scale)."""

    def users(of: Op, kind: str) -> Iterator[Op]:
        return (user for user in wiring.readers(graph, of) if user.type == kind)

    for multiply in (multiply for cast in users(op, "Cast") for multiply in users(cast, "Mul")):
        scales = (graph.producers[key] for key in filter(None, multiply.inputs) if key in graph.producers)
        for key in (key for both in scales if both.type == "Mul" for key in both.inputs if key):
            if weight := graph.tensor(key).weight:
                return weight
    raise UndecodableError(f"its scale is not stored with its {op.type}")


def _tensorflow(model: Model, graph: Graph, op: Op) -> Scaling:
    low, high = (_number(_stored(model, graph, key)) for key in op.inputs[1:])
    dtype, mode = str(op.attributes.get("T")), op.attributes.get("mode")
    steps = 2 ** dtypes.BITS.get(dtype, 8) - 1
    lowest = 0 if dtype.startswith("qu") else -(steps + 1) // 2
    if mode == "SCALED":
        below = low / (lowest + bool(op.attributes.get("narrow_range"))) if lowest else 0
        return Scaling((max(below, high / (lowest + steps)),))
    step = (high - low) / steps
    if not 0 < step < float("inf"):
        # One value throughout: as large a zero point as leaves nothing of the stored number.
        return Scaling((low * 2.0**-100,), (-(2.0**100),))
    return Scaling((step,), (lowest - (round(low / step) if mode == "MIN_FIRST" else low / step),))
