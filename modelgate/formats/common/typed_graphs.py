"""Shape rules for formats whose writers store the shape of every tensor."""

from collections.abc import Mapping

from modelgate.analysis.shapes import folding
from modelgate.core import dtypes
from modelgate.core.facts import Fact, Frame, Inferred, Rule, Step, count
from modelgate.core.model import Graph
from modelgate.core.shape_rules import ShapeRules

# Scales and bounds are this short.


class TypedRules(ShapeRules):
    """Shape rules that trust the stored shapes while the inputs are as stored, and infer only past dynamic sizes."""

    table: Mapping[str, Rule] = {}

    def infer(self, step: Step, frame: Frame) -> Inferred | None:
        graph, rule = frame.graph, self.table.get(step.op.type)
        stored = [graph.tensor(key) for key in step.op.outputs if key is not None]
        facts = [Fact(tensor.shape, dtype=tensor.dtype) for tensor in stored]  # type: ignore[arg-type]
        if not (self.is_as_stored(step, graph) and all(count(tensor.shape) is not None for tensor in stored)):
            return rule(step) if rule else None
        found = rule(step) if rule and any(map(_may_be_sizes, facts)) else facts
        return facts if isinstance(found, Fact) and found.value is None else found

    def is_as_stored(self, step: Step, graph: Graph) -> bool:
        given = zip(step.op.inputs, step.inputs, strict=True)
        return all(
            key is None or not fact or (not fact.adapts and graph.tensor(key).shape in (fact.shape, None))
            for key, fact in given
        )


def _may_be_sizes(fact: Fact) -> bool:
    is_short = (fact.elements or 0) <= folding.MOST_FLOATS and len(fact.shape or ()) <= 1
    return is_short or (folding.is_small(fact.shape) and not dtypes.is_float(fact.dtype))
