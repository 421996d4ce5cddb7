"""Shape rules for TensorFlow's operators. At a graph's own shapes they know what its importer knows."""

from __future__ import annotations

from modelgate.analysis.shapes.facts import SCALAR, Fact, Inferred, Step, UnknownOperatorError
from modelgate.analysis.shapes.tensorflow import arithmetic, arrays, importer, layers, media, numerics, state
from modelgate.model import Graph

RULES = arithmetic.RULES | arrays.RULES | layers.RULES | media.RULES | numerics.RULES | state.RULES


def infer(step: Step, graph: Graph, declared: bool) -> Inferred | None:
    op = step.op
    if op.domain:
        raise UnknownOperatorError
    rule = RULES.get(op.type)
    if not declared:
        rule = layers.WHEN_RUN.get(op.type) or state.WHEN_RUN.get(op.type) or rule
    if rule:
        return importer.infer(step, graph, rule) if declared else rule(step)
    if op.type.startswith(("Apply", "SparseApply")):
        return Fact(step[0].shape)
    # Datasets, queues, tables, readers and the like are a handle each.
    kinds = [graph.tensor(key or "").dtype for key in op.outputs]
    if all(kind == "resource" or (kind == "variant" and "Dataset" in op.type) for kind in kinds):
        return [SCALAR] * len(kinds)
    return None
