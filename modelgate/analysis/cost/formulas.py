"""The MACs and FLOPs of one operator. docs/metrics.md lists the formulas."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from modelgate.analysis.shapes import Shapes, products
from modelgate.analysis.shapes.algebra import axis_of
from modelgate.core.causes import Cause
from modelgate.core.facts import Step, UnknownError, known_elements, known_sizes
from modelgate.core.operators import Operator
from modelgate.core.shape_rules import ShapeRules
from modelgate.core.tables import each


class Amount(NamedTuple):
    value: int = 0
    # The cause and the remedy, when the value is only a lower bound.
    unknown: Cause | None = None


_FREE = (Amount(), Amount())


def step_costs(known: Shapes, steps: Iterable[Step]) -> Iterator[tuple[Amount, Amount]]:
    """Yields the MACs and FLOPs of each operator in `steps`, without those of the subgraphs that it calls."""
    recalled: dict[Step | None, tuple[Amount, Amount]] = {}
    for step in steps:
        if not (cost := recalled.get(step.repeats)):
            cost = _step_cost(known, step)
            # A cost with a cause cannot be reused, because the cause names its operator.
            if step.repeats and not cost[1].unknown:
                recalled[step.repeats] = cost
        yield cost


def _step_cost(known: Shapes, step: Step) -> tuple[Amount, Amount]:
    operator = known.dialect.describe(step.op)
    if step.problem or operator.family in ("opaque", "unknown"):
        amount = Amount(0, step.problem or Cause(f"modelgate cannot count the work inside {step.label}"))
        return amount, amount
    if not (operator.has_macs or operator.like or operator.biases):
        return _FREE
    others = _measure(_other_flops, known.rules, step, operator)
    if not operator.has_macs:
        return _FREE[0], others
    macs = _measure(_macs, known.rules, step, operator)
    return macs, Amount(2 * macs.value + others.value, macs.unknown or others.unknown)


def _measure(
    formula: Callable[[ShapeRules, Step, Operator], int], rules: ShapeRules, step: Step, operator: Operator
) -> Amount:
    try:
        return Amount(max(int(formula(rules, step, operator)), 0))
    except UnknownError as error:
        return Amount(0, next(iter(error.args), None) or Cause(f"the shapes at {step.label} are not known"))
    except Exception as error:
        return Amount(0, step.failure(error))


def _convolution(step: Step, operator: Operator) -> int:
    """Returns a convolution's MACs: the elements of its input or output, times the kernel's elements for each."""
    data = known_elements(step[operator.data])
    kernel = known_sizes(step[operator.kernels[0]] if operator.kernels else step.result)
    for axis in operator.channel_axes:
        kernel[axis_of(axis, len(kernel))] = 1
    return (known_elements(step.result) if operator.family == "convolution" else data) * math.prod(kernel)


def _matrix_product(step: Step, operator: Operator) -> int:
    data = known_sizes(step[operator.data])
    is_transposed = len(data) > 1 and step.attr(operator.transposed_by)
    return _out(step) * data[axis_of(-2 if is_transposed else -1, len(data))]


def _einsum(step: Step, operator: Operator) -> int:
    """Returns an einsum's MACs, multiplying its operands in pairs from the left."""
    shapes = [tuple(known_sizes(fact)) for fact in step.given]
    terms, result, sizes = products.einsum_terms(step.typed("equation", str), shapes)
    last_use = {label: at for at, term in enumerate((*terms, result)) for label in term}
    held, total = set(terms[0]), 0
    for at, term in enumerate(terms[1:], start=1):
        held.update(term)
        total += math.prod(sizes[label] or 0 for label in held)
        held = {label for label in held if last_use[label] > at}
    return total


def _recurrent(step: Step, operator: Operator) -> int:
    """Returns a recurrent layer's MACs: every kernel is applied at each step of each sequence."""
    rows = math.prod(known_sizes(step[operator.data])[:-1])
    return rows * sum(known_elements(step[at]) for at in operator.kernels if step.has(at))


def _attention(step: Step, operator: Operator) -> int:
    return products.attention_macs(step[0], step.result, known_sizes(step[1])[axis_of(-2, len(step.dims(1)))])


_MACS = {
    "attention": _attention,
    "convolution": _convolution,
    "transposed_convolution": _convolution,
    "matrix_product": _matrix_product,
    "einsum": _einsum,
    "recurrent": _recurrent,
}


def _macs(rules: ShapeRules, step: Step, operator: Operator) -> int:
    own = rules.macs(step, operator)
    return _MACS[operator.family](step, operator) if own is None else own


def _in(step: Step, index: int = 0) -> int:
    return known_elements(step[index])


def _out(step: Step) -> int:
    return known_elements(step.result)


# tfprof's FLOP formulas, by the names that `Operator.like` uses. Pooling counts each element of the window.
_FLOPS: dict[str, Callable[[Step], int]] = {
    **each("Add Sub Mul RealDiv Maximum Minimum Pow Greater GreaterEqual Less LessEqual Equal NotEqual", _out),
    **each("Reciprocal Square Log Neg AssignAdd AssignSub BiasAdd Mean", _in),
    **each("Sum ArgMax ArgMin BiasAddGrad", lambda step: _in(step) - _out(step)),
    **each("AvgPool MaxPool", _out),
    "SquaredDifference": lambda step: 2 * _out(step),
    "Rsqrt": lambda step: 2 * _in(step),
    "RsqrtGrad": lambda step: 4 * _out(step),
    "Softmax": lambda step: 5 * _in(step),
    "L2Loss": lambda step: 3 * _in(step) - 1,
    "AddN": lambda step: (len(step.inputs) - 1) * _out(step),
    "AvgPoolGrad": lambda step: 2 * _in(step, 1),
    "MaxPoolGrad": lambda step: _in(step, 1),
    "Dilation2D": lambda step: 2 * math.prod(known_sizes(step[1])[:2]) * _out(step),
}


def _other_flops(rules: ShapeRules, step: Step, operator: Operator) -> int:
    if operator.like in ("AvgPool", "MaxPool", "AvgPoolGrad", "MaxPoolGrad"):
        return _FLOPS[operator.like](step) * (rules.window(step) + (operator.like == "MaxPoolGrad"))
    if operator.like:
        return _FLOPS[operator.like](step)
    # A bias that is fused into a layer is a BiasAdd in TensorFlow; one inside a cell is not.
    adds_bias = operator.family not in ("recurrent", "attention") and any(map(step.has, operator.biases))
    return _out(step) if adds_bias else 0
