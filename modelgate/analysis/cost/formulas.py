"""The MACs and FLOPs of one operator. docs/metrics.md lists the formulas."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from modelgate.analysis import operators
from modelgate.analysis.operators import Operator
from modelgate.analysis.operators.operator import each
from modelgate.analysis.shapes import products
from modelgate.analysis.shapes.facts import ALLOW, MALFORMED, Fact, MisfitError, Step, UnknownError
from modelgate.core.model import Dialect

_TRANSPOSES_DATA = ("transpose_a", "adj_x", "transA")
# Where each attention operator takes the keys of earlier steps.
_PAST_KEYS = {"Attention": 4, "com.microsoft::Attention": 4, "com.microsoft::QAttention": 8}
_PAST_KEYS |= {"com.microsoft::MultiHeadAttention": 6, "com.microsoft::GroupQueryAttention": 3}


class Amount(NamedTuple):
    value: int = 0
    # The cause and the remedy, when the value is only a lower bound.
    unknown: str | None = None


_FREE = (Amount(), Amount())


def step_cost(dialect: Dialect | None, step: Step) -> tuple[Amount, Amount]:
    """MACs and FLOPs, without those of the graphs that it runs."""
    operator = operators.describe(dialect, step.op)
    if step.problem or operator.family == "opaque":
        amount = Amount(0, step.problem or f"modelgate cannot count the work inside {step.label}; {ALLOW}")
        return amount, amount
    if not (operator.has_macs or operator.like or operator.biases):
        return _FREE
    others = _measure(_other_flops, step, operator)
    if not operator.has_macs:
        return _FREE[0], others
    macs = _measure(_MACS[operator.family], step, operator)
    return macs, Amount(2 * macs.value + others.value, macs.unknown or others.unknown)


def _measure(formula: Callable[[Step, Operator], int], step: Step, operator: Operator) -> Amount:
    try:
        return Amount(max(int(formula(step, operator)), 0))
    except UnknownError as error:
        return Amount(0, next(iter(error.args), None) or f"the shapes at {step.label} are not known; {ALLOW}")
    except (MisfitError, *MALFORMED):
        return Amount(0, step.malformed)


def _sizes(fact: Fact) -> list[int]:
    if fact.shape is None or None in fact.shape:
        raise UnknownError(fact.cause)
    return [size for size in fact.shape if size is not None]


def _elements(fact: Fact) -> int:
    elements = fact.elements
    if elements is None:
        raise UnknownError(fact.cause)
    return elements


def _convolution(step: Step, operator: Operator) -> int:
    """Each element on the side that `channel_axes` spans meets the rest of the kernel."""
    data = _elements(step[operator.data])
    kernel = _sizes(step[operator.kernels[0]] if operator.kernels else step.outputs[0])
    for axis in operator.channel_axes or (step.attr("kernel_output_feature_dimension"),):
        kernel[axis] = 1
    return (_elements(step.outputs[0]) if operator.family == "convolution" else data) * math.prod(kernel)


def _matrix_product(step: Step, operator: Operator) -> int:
    data = _sizes(step[operator.data])
    if step.op.type == "FULLY_CONNECTED":
        depth = _sizes(step[1])[-1]
    elif step.op.type == "STABLEHLO_DOT_GENERAL":
        depth = math.prod(data[axis] for axis in step.attr("lhs_contracting_dimensions", ()))
    elif len(data) > 1 and any(map(step.attr, _TRANSPOSES_DATA)):
        depth = data[0 if step.attr("transBatchA") else -2]
    else:
        depth = data[-1]
    return _elements(step.outputs[0]) * depth


def _einsum(step: Step, operator: Operator) -> int:
    """Operands are multiplied in pairs from the left, each pair over all of its indices."""
    shapes = [tuple(_sizes(fact)) for fact in step.given]
    terms, result, sizes = products.einsum_terms(step.typed("equation", str), shapes)
    last_use = {label: at for at, term in enumerate((*terms, result)) for label in term}
    held, total = set(terms[0]), 0
    for at, term in enumerate(terms[1:], start=1):
        held.update(term)
        total += math.prod(sizes[label] or 0 for label in held)
        held = {label for label in held if last_use[label] > at}
    return total


def _recurrent(step: Step, operator: Operator) -> int:
    """Each step of each sequence meets every kernel."""
    rows = math.prod(_sizes(step[operator.data])[:-1])
    return rows * sum(_elements(step[at]) for at in operator.kernels if step.has(at))


def _attention(step: Step, operator: Operator) -> int:
    """Queries by keys, and scores by values, over all positions whether masked or not."""
    query, output = _sizes(step[0]), _elements(step.outputs[0])
    past = _PAST_KEYS[step.op.type]
    earlier = _sizes(step[past])[-2] if step.has(past) else 0
    if operator.kernels:
        rows, kernel = math.prod(query[:-1]), _sizes(step[1])
        width = int((step.attr("qkv_hidden_sizes") or [kernel[1] // 3])[0])
        return rows * math.prod(kernel) + (rows * width + output) * (query[1] + earlier)
    if not step.has(1):
        # The keys and values are packed with the queries.
        return 2 * output * (query[1] + earlier)
    keys = _sizes(step[1])
    return (math.prod(query) + output) * (keys[2 if len(keys) == 4 else 1] + earlier)


_MACS = {
    "convolution": _convolution,
    "transposed_convolution": _convolution,
    "matrix_product": _matrix_product,
    "einsum": _einsum,
    "recurrent": _recurrent,
    "attention": _attention,
}


def _window(step: Step) -> int:
    if step.attr("filter_width") is not None:
        return int(step.attr("filter_width") * step.attr("filter_height"))
    kernel = step.attr("kernel_shape")
    # tfprof has no formula for pooling in three dimensions.
    return 0 if kernel and len(kernel) > 2 else int(math.prod(map(int, kernel or step.attr("ksize"))))


def _in(step: Step, index: int = 0) -> int:
    return _elements(step[index])


def _out(step: Step) -> int:
    return _elements(step.outputs[0])


# tfprof's, by TensorFlow's names.
_FLOPS: dict[str, Callable[[Step], int]] = {
    **each("Add Sub Mul RealDiv Maximum Minimum Pow Greater GreaterEqual Less LessEqual Equal NotEqual", _out),
    **each("Reciprocal Square Log Neg AssignAdd AssignSub BiasAdd Mean", _in),
    **each("Sum ArgMax ArgMin BiasAddGrad", lambda step: _in(step) - _out(step)),
    **each("AvgPool MaxPool", lambda step: _window(step) * _out(step)),
    "SquaredDifference": lambda step: 2 * _out(step),
    "Rsqrt": lambda step: 2 * _in(step),
    "RsqrtGrad": lambda step: 4 * _out(step),
    "Softmax": lambda step: 5 * _in(step),
    "L2Loss": lambda step: 3 * _in(step) - 1,
    "AddN": lambda step: (len(step.inputs) - 1) * _out(step),
    "AvgPoolGrad": lambda step: 2 * _window(step) * _in(step, 1),
    "MaxPoolGrad": lambda step: (_window(step) + 1) * _in(step, 1),
    "Dilation2D": lambda step: 2 * math.prod(_sizes(step[1])[:2]) * _out(step),
}


def _other_flops(step: Step, operator: Operator) -> int:
    if operator.like:
        return _FLOPS[operator.like](step)
    # A bias that is fused into a layer is a BiasAdd in TensorFlow; one inside a cell is not.
    adds_bias = operator.family not in ("recurrent", "attention") and any(map(step.has, operator.biases))
    return _out(step) if adds_bias else 0
