"""The formulas that dialects share: arithmetic, activations, normalizations and products."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

from modelgate.core.facts import OperandError, Size, UnknownError, count
from modelgate.core.flow import INDICES
from modelgate.core.flow_writer import FlowWriter, Formula
from modelgate.core.tables import renamed

_CLIPS = {"relu": (0, None), "relu6": (0, 6), "relu_n1_to_1": (-1, 1), "relu_0_to_1": (0, 1)}
# The activations that have no parameter in any format.
PLAIN_ACTIVATIONS = frozenset({*_CLIPS, "sigmoid", "tanh", "gelu", "mish", "hard_swish", "softsign"})


def same(flow: FlowWriter) -> int:
    return flow[0]


def unary(pairs: str, prefix: str = "") -> dict[str, Formula]:
    """Builds formulas from `Type=kind` pairs, for operators on their first input. A lone type is its own kind."""

    def formula(kind: str) -> Formula:
        return lambda flow: flow.node(kind, flow[0])

    return {prefix + name: formula(kind.lower()) for name, kind in renamed(pairs).items()}


def binary(pairs: str, prefix: str = "") -> dict[str, Formula]:
    """Builds formulas from `Type=kind` pairs, for operators that combine all their inputs from left to right."""

    def formula(kind: str) -> Formula:
        return lambda flow: combined(flow, kind, flow.given)

    return {prefix + name: formula(kind.lower()) for name, kind in renamed(pairs).items()}


def reductions(pairs: str, prefix: str = "") -> dict[str, Formula]:
    """Builds formulas from `Type=kind` pairs, for reductions of the first input."""

    def formula(kind: str) -> Formula:
        return lambda flow: reduced(flow, kind, flow[0])

    return {prefix + name: formula(kind) for name, kind in renamed(pairs).items()}


def combined(flow: FlowWriter, kind: str, operands: Sequence[int]) -> int:
    if not operands:
        raise OperandError("it has no input")
    return reduce(lambda left, right: flow.node(kind, left, right), operands)


def number(flow: FlowWriter, value: Any) -> int:
    """Returns the node of a number from an attribute, which a damaged file may fill with anything."""
    if not isinstance(value, int | float):
        raise UnknownError
    return flow.number(value)


def affine(flow: FlowWriter, x: int, scale: Any = 1, shift: Any = 0) -> int:
    x = x if scale == 1 else flow.node("mul", x, number(flow, scale))
    return x if shift == 0 else flow.node("add", x, number(flow, shift))


def scaled_and_shifted(flow: FlowWriter, x: int, scale: int | None, shift: int | None) -> int:
    """Multiplies by one of the operator's inputs and adds another, each given by its index, if they are there."""
    x = flow.node("mul", x, flow[scale]) if scale is not None and flow.has(scale) else x
    return flow.node("add", x, flow[shift]) if shift is not None and flow.has(shift) else x


def biased(flow: FlowWriter, x: int, index: int | None) -> int:
    return scaled_and_shifted(flow, x, None, index)


def clip(flow: FlowWriter, x: int, low: Any, high: Any) -> int:
    x = x if low is None else flow.node("max", x, number(flow, low))
    return x if high is None else flow.node("min", x, number(flow, high))


def activation(flow: FlowWriter, x: int, name: str) -> int:
    """Applies an activation that has no parameters, by its name in the operator tables."""
    if name not in PLAIN_ACTIVATIONS:
        raise UnknownError
    return clip(flow, x, *_CLIPS[name]) if name in _CLIPS else flow.node(name, x)


def hard_sigmoid(flow: FlowWriter, x: int, slope: Any = 1 / 6, offset: Any = 0.5) -> int:
    return clip(flow, affine(flow, x, slope, offset), 0, 1)


def swish(flow: FlowWriter, x: int, steepness: Any = 1) -> int:
    return flow.node("mul", x, flow.node("sigmoid", affine(flow, x, steepness)))


def leaky(flow: FlowWriter, x: int, slope: Any) -> int:
    return flow.node("leaky", x, number(flow, slope))


def elu(flow: FlowWriter, x: int, alpha: Any = 1) -> int:
    return flow.node("elu", x, number(flow, alpha))


def selu(flow: FlowWriter) -> int:
    return affine(flow, elu(flow, flow[0], 1.6732632), 1.050701)


def rsqrt(flow: FlowWriter, x: int) -> int:
    return flow.node("reciprocal", flow.node("sqrt", x))


def squared_difference(flow: FlowWriter) -> int:
    return flow.node("square", flow.node("sub", flow[0], flow[1]))


def reduced(flow: FlowWriter, kind: str, x: int) -> int:
    """Applies a reduction: `mean`, `sum`, `largest` or `norm`. Its size follows from the operator's shapes."""
    before, after = flow.step[0].shape, flow.step.result.shape
    size = 0
    if before is not None and after is not None and before.count(None) == after.count(None):
        size = math.prod(filter(None, before)) // math.prod(filter(None, after))
    if kind == "norm":
        return flow.node("sqrt", flow.node("sum", flow.node("square", x), size=size))
    return x if size == 1 else flow.node(kind, x, size=size)


def size_along(flow: FlowWriter, axes: Any) -> int:
    """Returns the number of elements along one or more axes of the operator's first input, or 0 if not known."""
    listed = axes if isinstance(axes, Sequence) else (axes,)
    shape = flow.step[0].shape
    if shape is None or not all(isinstance(axis, int) and -len(shape) <= axis < len(shape) for axis in listed):
        return 0
    sizes: list[Size] = [shape[axis] for axis in listed]
    return count(sizes) or 0


def softmax(flow: FlowWriter, x: int, axes: Any = -1, kind: str = "softmax") -> int:
    return flow.node(kind, x, size=size_along(flow, axes))


def unit_length(flow: FlowWriter, axes: Any = -1) -> int:
    return flow.node("unit_length", flow[0], size=size_along(flow, axes))


def standardized(flow: FlowWriter, x: int, epsilon: Any, centered: bool = True) -> int:
    """Divides by the standard deviation as layer, group and instance normalization do, or by the root mean square."""
    guard = (float(epsilon),) if isinstance(epsilon, int | float) else ()
    return flow.node("standardize" if centered else "rms", x, numbers=guard)


def batch_norm(flow: FlowWriter, places: Sequence[int | None], epsilon: Any) -> int:
    """Applies batch normalization to the first input. `places` are the indices of scale, shift, mean and variance."""
    scale, shift, mean, variance = places
    if mean is None or variance is None:
        raise UnknownError
    deviation = flow.node("sqrt", flow.node("add", flow[variance], number(flow, epsilon)))
    return scaled_and_shifted(flow, flow.node("div", flow.node("sub", flow[0], flow[mean]), deviation), scale, shift)


def product(flow: FlowWriter, left: int, right: int, transposes: tuple[object, object] = (False, False)) -> int:
    """Multiplies two matrices, of which either may be a kernel, and either may be transposed first."""
    if flow.is_constant(right):
        return flow.layer(left, right, ((-2,), (-1,)) if transposes[1] else ((-1,), (-2,)))
    if flow.is_constant(left):
        return flow.layer(right, left, ((-1,), (-2,)) if transposes[0] else ((-2,), (-1,)))
    return flow.node("product", left, right)


def einsum(flow: FlowWriter) -> int:
    if len(operands := flow.given) != 2:
        raise UnknownError
    data, kernel = sorted(operands, key=flow.is_constant)
    return flow.layer(data, kernel, None) if flow.is_constant(kernel) else flow.node("product", *operands)


def attention(flow: FlowWriter, scale: int | None = None, mask: int | None = None) -> int:
    """Applies dot-product attention to the first three inputs. `scale` is a node, and `mask` an input's index."""
    step = flow.step
    if scale is None:
        if not (depth := step.size(0, -1)):
            raise UnknownError
        scale = flow.number(depth**-0.5)
    scores = biased(flow, flow.node("mul", flow.node("product", flow[0], flow[1]), scale), mask)
    return flow.node("product", flow.node("softmax", scores, size=step.size(1, -2) or 0), flow[2])


def select(flow: FlowWriter, condition: int, chosen: int, other: int) -> int:
    """Returns the side of a selection that is data, where a mask chooses between it and a constant."""
    data = [side for side in (chosen, other) if flow.nodes[side].stage > INDICES]
    if flow.nodes[condition].stage > INDICES or len(data) > 1:
        raise UnknownError
    return data[0] if data else flow.node("other", condition, chosen, other)


def thresholded(flow: FlowWriter, x: int, threshold: Any) -> int:
    return flow.node("threshold", x, number(flow, threshold))


def mask(flow: FlowWriter) -> int:
    """Stands for a result that does not depend on the data, such as a test for NaN in a sound model."""
    return flow.table()


def quantized(flow: FlowWriter, x: int, scale: Any, zero_point: Any, dtype: str | None) -> int:
    """Notes the range of real values that an activation keeps in an integer type, where that is known."""
    lowest = {"int8": -128, "uint8": 0, "int16": -32768, "uint16": 0}.get(dtype or "")
    if flow.is_constant(x) or lowest is None or not isinstance(scale, float) or not isinstance(zero_point, int):
        return x
    steps = 255 if dtype in ("int8", "uint8") else 65535
    low = (lowest - zero_point) * scale
    return flow.node("quantize", x, size=steps, numbers=(low, low + steps * scale))
