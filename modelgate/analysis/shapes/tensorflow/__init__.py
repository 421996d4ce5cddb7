"""Shape rules for TensorFlow's operators. At a graph's own shapes they know what its importer knows."""

from __future__ import annotations

from modelgate.analysis.shapes.facts import SCALAR, Fact, Inferred, Rule, Step, UnknownOperatorError
from modelgate.analysis.shapes.tensorflow import (
    arithmetic,
    arrays,
    importer,
    layers,
    lists,
    media,
    numerics,
    padding,
    sparse,
    state,
)
from modelgate.core.model import Graph

_TOPICS = (arithmetic, arrays, layers, lists, media, numerics, padding, sparse, state)
RULES: dict[str, Rule] = {name: rule for topic in _TOPICS for name, rule in topic.RULES.items()}
_WHEN_RUN = RULES | layers.WHEN_RUN | lists.WHEN_RUN | state.WHEN_RUN


def infer(step: Step, graph: Graph, declared: bool) -> Inferred | None:
    op = step.op
    if op.domain:
        raise UnknownOperatorError
    if rule := (RULES if declared else _WHEN_RUN).get(op.type):
        return importer.infer(step, graph, rule) if declared else rule(step)
    if op.type.startswith(("Apply", "SparseApply")):
        return Fact(step[0].shape)
    # Datasets, queues, tables, readers and the like are a handle each.
    kinds = [graph.tensor(key or "").dtype for key in op.outputs]
    if all(kind == "resource" or (kind == "variant" and "Dataset" in op.type) for kind in kinds):
        return [SCALAR] * len(kinds)
    return None
