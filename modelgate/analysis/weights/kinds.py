"""Whether a weight is a kernel or a bias: by its place in the graph, else by its name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph import wiring
from modelgate.analysis.weights.names import Use, users_by_weight
from modelgate.core.dialect import Dialect
from modelgate.core.model import Graph, Op, TensorKey, Weight
from modelgate.core.results.summarize import SummaryKind

_MOST_HOPS = 6
_BIAS = re.compile(r"(.*_)?bias(es)?(_.*|\d+)?|b_?\d*")
_KERNEL = re.compile(r"(.*_)?(kernel|weight|filter|embedding)s?(_.*|\d+)?|w_?\d*")
_QUANTIZER = re.compile(r"_(scales?|scale_inv|zero_?points?|min|max)$")
# Keras 3 numbers a layer's variables: the kernels, then the bias.
_NUMBERED = re.compile(r"(.*/vars/)\d+")


class WeightUse(NamedTuple):
    kind: SummaryKind
    # The type of the operator that uses it.
    op: str | None


def uses_by_weight(analysis: Analysis) -> Mapping[Weight, WeightUse]:
    model, dialect, users = analysis.model, analysis.dialect, analysis.once(users_by_weight)
    ranks = {weight.name: len(weight.shape) for weight in model.weights}
    found = {}
    for weight in model.weights:
        uses = list(final_uses(dialect, users.get(weight, ())))
        placed = (WeightUse(kind, use[1].type) for use in uses if (kind := _by_place(dialect, weight, *use)))
        named = WeightUse(_by_name(weight, ranks), uses[0][1].type if uses else None)
        # A moment has its variable's shape and nearly its name.
        found[weight] = named._replace(kind="other") if weight.role == "optimizer" else next(placed, named)
    return found


def final_uses(dialect: Dialect, first: Sequence[Use]) -> Iterator[Use]:
    """Yields the operators that compute with a weight, following it through reshapes and into called functions."""
    pending, seen = list(first), {(graph.name, key) for graph, _, key in first}
    for graph, op, key in pending:
        onward: list[tuple[Graph, TensorKey | None]]
        if op.calls and dialect.describe(op).family in ("call", "loop"):
            bodies = [dialect.model.graphs[name] for name in op.calls]
            pairs = ((body, zip(op.inputs, body.inputs, strict=False)) for body in bodies)
            onward = [(body, inner) for body, both in pairs for outer, inner in both if outer == key]
        elif dialect.describe(op).moves_only and op.inputs[:1] == (key,):
            onward = [(graph, output) for output in op.outputs[:1]]
        else:
            # Saving and initializing a variable is not using it.
            if "upkeep" not in dialect.describe(op).traits:
                yield graph, op, key
            continue
        for inner, output in onward:
            if output is not None and (inner.name, output) not in seen:
                seen.add((inner.name, output))
                pending += [(inner, user, output) for user in inner.consumers.get(output, ())]


def _by_place(dialect: Dialect, weight: Weight, graph: Graph, op: Op, key: TensorKey) -> SummaryKind | None:
    operator = dialect.describe(op)
    if key in wiring.present(op, operator.biases):
        return "bias"
    if key in wiring.present(op, operator.kernels):
        # A Gather also picks from lists of sizes.
        return "kernel" if operator.has_macs or len(weight.shape) > 1 else None
    if operator.family in ("matrix_product", "einsum") and op.inputs[:1] == (key,):
        return "kernel"
    is_vector = bool(weight.shape) and weight.params == max(weight.shape)
    if (
        operator.like == "Add"
        and is_vector
        and any(_is_product(dialect, graph, other) for other in op.inputs if other != key)
    ):
        return "bias"
    return None


def _is_product(dialect: Dialect, graph: Graph, key: TensorKey | None) -> bool:
    for _ in range(_MOST_HOPS):
        op = wiring.producer(graph, key)
        if op is None or not op.inputs:
            break
        if dialect.describe(op).has_macs:
            return True
        # Dynamic quantization casts the product, then scales it.
        source = wiring.producer(graph, op.inputs[0])
        rescales = dialect.describe(op).like == "Mul" and source and "casts" in dialect.describe(source).traits
        if not dialect.describe(op).moves_only and not rescales:
            break
        key = op.inputs[0]
    return False


def _by_name(weight: Weight, ranks: Mapping[str, int]) -> SummaryKind:
    rank = len(weight.shape)
    if numbered := _NUMBERED.fullmatch(weight.name):
        return "kernel" if rank > 1 else "bias" if rank and ranks.get(f"{numbered[1]}0", 0) > 1 else "other"
    name = re.sub(r"(/part_\d+|/ExponentialMovingAverage|:\d+)+$", "", weight.name)
    last = re.split("[/.]", name)[-1].lower()
    # Tools name a shape or an index after the weight that it is for.
    if _QUANTIZER.search(last) or weight.dtype == "int64" or last.endswith("_shape"):
        return "other"
    # A normalization's scale is called `weight` too, but is a vector.
    return "bias" if rank and _BIAS.fullmatch(last) else "kernel" if rank > 1 and _KERNEL.fullmatch(last) else "other"
