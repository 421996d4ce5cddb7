"""Telling a mask or a bound, which holds infinities on purpose, from a weight that diverged or overflowed."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph import wiring
from modelgate.analysis.weights import kinds, waste
from modelgate.analysis.weights.extremes import Extremes
from modelgate.analysis.weights.names import users_by_weight
from modelgate.core.model import Graph, Op, Weight
from modelgate.core.operators import Operator

Verdict = Literal["sound", "doubtful", "broken"]

_MASK_WORDS = {"mask", "masks", "masked", "alibi", "suppress", "transitions"}
_BOUND_WORDS = {
    *("min", "max", "minimum", "maximum", "low", "high", "lower", "upper", "lb", "ub", "limit", "limits", "clip"),
    *("clamp", "bound", "bounds", "boundaries", "threshold", "thresholds", "edges", "bins"),
}
# What a trainer keeps beside the model. Before the first validation it is infinite or NaN.
_SCORE_WORDS = {"best", "loss", "score", "metric", "kth"}
_ADDING = ("Add", "Sub", "BiasAdd")
_ARITHMETIC = (*_ADDING, "Mul", "RealDiv", "Pow", "SquaredDifference")
# A causal mask is nearly half infinite. An overflow hits far fewer values, and with both signs.
_LEAST_MASKED_SHARE = 0.3
_MOST_OPERATORS_TO_SOFTMAX = 16


def judge(analysis: Analysis, weight: Weight, found: Extremes) -> Verdict:
    """Returns whether a weight's NaN or infinite values are sound, doubtful or broken."""
    if analysis.model.tabular and "leaf" in _words(weight):
        # A tree's operator only compares and selects, but what it selects is the prediction.
        return "broken"
    uses = [
        (graph, op)
        for graph, op, _ in kinds.final_uses(analysis.dialect, analysis.once(users_by_weight).get(weight, ()))
    ]
    use = analysis.once(kinds.uses_by_weight).get(weight)
    # A mask may be looked up by position, as an embedding is. A scale that a weight carries has no use of its own.
    is_multiplied = not uses or any(analysis.dialect.describe(op).has_macs for _, op in uses)
    if use and not (use.kind == "kernel" and is_multiplied):
        verdict = (
            _of_scalar(analysis, weight, found, uses)
            if weight.params == 1
            else _of_tensor(analysis, weight, found, uses)
        )
        if verdict != "broken":
            return verdict
    is_idle = weight.role != "model" or (analysis.model.graphs and weight in analysis.once(_unused))
    return "doubtful" if is_idle else "broken"


def _of_scalar(analysis: Analysis, weight: Weight, found: Extremes, uses: list[tuple[Graph, Op]]) -> Verdict:
    operators = [analysis.dialect.describe(op) for _, op in uses]
    if weight.kind == "variable":
        meant = _SCORE_WORDS if found.nan else _SCORE_WORDS | _MASK_WORDS | _BOUND_WORDS
        return "sound" if meant & _words(weight) else "broken"
    computing = list(filter(_computes, operators))
    if not computing:
        return "sound"
    is_bias = analysis.once(kinds.uses_by_weight)[weight].kind == "bias"
    if found.nan or is_bias or any(operator.like not in _ARITHMETIC for operator in computing):
        return "broken"
    # Adding an infinity masks a value. Multiplying by one gives NaN wherever the other operand is zero.
    return "sound" if all(operator.like in _ADDING for operator in computing) else "doubtful"


def _of_tensor(analysis: Analysis, weight: Weight, found: Extremes, uses: list[tuple[Graph, Op]]) -> Verdict:
    if found.nan:
        return "broken"
    if _is_mask(weight, found) or _is_bound(analysis, weight, uses) or (_MASK_WORDS | _BOUND_WORDS) & _words(weight):
        return "sound"
    # It bans some classes or tokens, whether or not that was meant.
    is_ban = not found.plus_infinity and uses and all(_leads_to_softmax(analysis, *use) for use in uses)
    return "doubtful" if is_ban else "broken"


def _is_mask(weight: Weight, found: Extremes) -> bool:
    """Says whether a weight is a mask: infinities of one sign among zeros, or over much of a matrix of biases."""
    is_matrix = max(weight.shape) < weight.params
    if found.plus_infinity:
        return is_matrix and not found.minus_infinity and found.peak == 0 and found.plus_infinity < weight.params
    return found.peak == 0 or (is_matrix and found.minus_infinity >= _LEAST_MASKED_SHARE * weight.params)


def _is_bound(analysis: Analysis, weight: Weight, uses: list[tuple[Graph, Op]]) -> bool:
    operators = [analysis.dialect.describe(op) for _, op in uses]
    # A matrix may pass through a slice or a concatenation on its way to a product.
    is_final = max(weight.shape) == weight.params or all(
        operator.family in ("arithmetic", "activation") for operator in operators
    )
    return bool(uses) and is_final and not any(map(_computes, operators))


def _computes(operator: Operator) -> bool:
    """Says whether an operator calculates with its operands, and does not just compare, select or move them."""
    is_learned = operator.family in ("normalization", "quantization", "opaque") or operator.activation == "prelu"
    return operator.has_macs or is_learned or operator.like in _ARITHMETIC


def _leads_to_softmax(analysis: Analysis, graph: Graph, start: Op) -> bool:
    """Says whether a softmax follows an operator before any product does. It turns -inf into a probability of zero."""
    describe, ops = analysis.dialect.describe, {id(start): start}

    def onward(key: int) -> Iterator[int]:
        if not describe(ops[key]).has_macs:
            for reader in wiring.readers(graph, ops[key]):
                ops[id(reader)] = reader
                yield id(reader)

    reached = islice(wiring.reach([id(start)], onward), _MOST_OPERATORS_TO_SOFTMAX)
    return any(describe(ops[key]).family == "softmax" for key in reached)


def _words(weight: Weight) -> set[str]:
    """Returns the words of the last part of a weight's name: `min` and `val` for `observer.min_val`."""
    last = re.split(r"[./]", re.sub(r"(:\d+|/\.ATTRIBUTES/VARIABLE_VALUE|/Const\w*|/[xy])$", "", weight.name))[-1]
    return set(re.findall(r"[a-z]+", last.lower()))


def _unused(analysis: Analysis) -> set[Weight]:
    return set(waste.unused_weights(analysis))
