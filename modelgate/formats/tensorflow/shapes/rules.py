"""This module picks the shape rule for a TensorFlow operator, and follows calls into functions."""

import math
from collections.abc import Mapping, Sequence

from modelgate.analysis.shapes import control
from modelgate.core.facts import SCALAR, Fact, Frame, Inferred, Rule, Step, UnknownOperatorError
from modelgate.core.model import Graph
from modelgate.core.operators import Operator
from modelgate.core.shape_rules import Call, Region, ShapeRules
from modelgate.formats.tensorflow.facts import is_stock
from modelgate.formats.tensorflow.shapes import (
    arithmetic,
    arrays,
    edges,
    importer,
    layers,
    lists,
    media,
    numerics,
    padding,
    sparse,
    state,
)

_TOPICS = (arithmetic, arrays, layers, lists, media, numerics, padding, sparse, state)
RULES: dict[str, Rule] = {name: rule for topic in _TOPICS for name, rule in topic.RULES.items()}
WHEN_RUN = RULES | layers.WHEN_RUN | lists.WHEN_RUN | state.WHEN_RUN
_JOINS_ARRAY = ("TensorArrayGatherV3", "TensorArrayConcatV3")


class TensorFlowRules(ShapeRules):
    run_knows_more = True

    def infer(self, step: Step, frame: Frame) -> Inferred | None:
        op, graph = step.op, frame.graph
        if op.type in edges.LOOP_EDGES:
            return edges.loop_edge(frame, step, self.declared)
        if op.type in edges.EXITS and not self.declared:
            return edges.loop_exit(frame, step)
        if op.type in _JOINS_ARRAY and self.unsized:
            # What a loop wrote is not followed, so it may depend on any input.
            return [Fact(cause=self.unsized[0])] * len(op.outputs)
        if op.type in ("TensorArrayReadV3", *_JOINS_ARRAY) and not self.declared:
            step.inputs = [edges.with_written_elements(frame, step), *step.inputs[1:]]
        if not is_stock(op.type):
            raise UnknownOperatorError
        if rule := (RULES if self.declared else WHEN_RUN).get(op.type):
            return importer.infer(step, graph, rule) if self.declared else rule(step)
        if op.type.startswith(("Apply", "SparseApply")):
            return Fact(step[0].shape)
        # Datasets, queues, tables, readers and the like are a handle each.
        kinds = [graph.tensor(key or "").dtype for key in op.outputs]
        if all(kind == "resource" or (kind == "variant" and "Dataset" in op.type) for kind in kinds):
            return [SCALAR] * len(kinds)
        return None

    def infer_call(self, step: Step, operator: Operator, call: Call) -> list[Fact]:
        op = step.op
        if operator.family == "call":
            found = control.function(step, call)
        elif operator.family == "branch":
            sides = step.attr("branches") or (step.attr("then_branch"), step.attr("else_branch"))
            found = control.branch(step, call, sides, by_index=op.type.endswith("Case"))
        elif operator.family == "loop":
            found = control.while_loop(self, step, call, (step.attr("cond"), step.attr("body")))
        elif not is_stock(op.type):
            raise UnknownOperatorError
        else:
            step.frames = tuple(call(name, (), None) for name in op.calls)
            is_handle = op.type != "ReduceDataset" and any(word in op.type for word in ("Dataset", "Iterator"))
            return [SCALAR] if is_handle else [Fact(shape) for shape in step.attr("output_shapes", ())]
        # TensorFlow's importer takes stored shapes as they are, and TF-Slim counts what the importer knows.
        return (
            [Fact(content=fact.content) for fact in found] if self.declared and step.attr("_output_shapes") else found
        )

    def waits(self, graph: Graph) -> Mapping[str, str]:
        return {} if self.declared else {name: edge.name for name, edge in edges.back_edges_by_exit(graph).items()}

    def holds(self, frame: Frame) -> bool:
        return self.declared or edges.loops_are_steady(frame)

    def regions(self, frame: Frame, steps: Sequence[Step]) -> list[Region]:
        return edges.regions(self, frame, steps)

    def window(self, step: Step) -> int:
        return math.prod(step.integers("ksize"))
