"""TensorFlow 1's branches and loops, which are edges among a graph's own operators."""

from collections.abc import Sequence
from functools import reduce

from modelgate.analysis.shapes.control import either
from modelgate.core.causes import Cause
from modelgate.core.facts import SCALAR, UNKNOWN, Fact, Frame, Step, paired
from modelgate.core.model import Graph, TensorKey
from modelgate.core.shape_rules import Region

_ENTERS, _EXITS, _BACK_EDGES = ("Enter", "RefEnter"), ("Exit", "RefExit"), ("NextIteration", "RefNextIteration")
_SWITCHES, _MERGES = ("Switch", "RefSwitch"), ("Merge", "RefMerge")
LOOP_EDGES = frozenset({*_ENTERS, *_MERGES})


def loop_edge(frame: Frame, step: Step, steady: bool) -> list[Fact]:
    """Answers for an Enter or a Merge. If `steady`, a loop's variables are taken to keep their shapes."""
    if step.op.type in _ENTERS:
        if step.attr("is_constant"):
            return [step[0]]
        return [step[0]._replace(value=None, shape=step[0].shape if steady else None, is_weight=False)]
    forward = [fact for key, fact in paired(step.op.inputs, step.given) if not _is_back_edge(frame, key)]
    if len(forward) < len(step.inputs) and not steady:
        return [Fact(cause=Cause(f"a shape may change from turn to turn of the loop at {step.label}")), SCALAR]
    return [reduce(either, forward)._replace(value=None), SCALAR]


def loops_are_steady(frame: Frame) -> bool:
    return all(
        step.outputs[0].shape == either(step.outputs[0], frame.facts.get(key, UNKNOWN)).shape
        for step in frame.steps
        if step.op.type in _MERGES and step.outputs
        for key in step.op.inputs
        if key is not None and _is_back_edge(frame, key)
    )


def _is_back_edge(frame: Frame, key: TensorKey | None) -> bool:
    producer = None if key is None else frame.graph.producers.get(key)
    return producer is not None and producer.type in _BACK_EDGES


def regions(graph: Graph, steps: Sequence[Step]) -> list[Region]:
    top, found = Region(), []
    if not any(step.op.type in _SWITCHES or step.op.type in _ENTERS for step in steps):
        return [top] * len(steps)
    of_tensor: dict[TensorKey | None, Region] = {}
    of_op: dict[str, Region] = {}
    for step in steps:
        op = step.op
        around = [of_tensor.get(key, top) for key in op.inputs] + [of_op.get(name, top) for name in op.control_inputs]
        region = max(around, key=lambda each: each.depth, default=top)
        if op.type in _ENTERS:
            name = str(step.attr("frame_name", op.name))
            region = region.enter(name, 0, name)
        elif op.type in _EXITS or (op.type in _MERGES and region.is_side):
            region = region.parent or top
        of_op[op.name] = region
        found.append(region)
        condition = graph.producers.get(op.inputs[-1] or "") if op.type in _SWITCHES and op.inputs else None
        branches = op.type in _SWITCHES and op.inputs and not (condition and condition.type == "LoopCond")
        for side, key in enumerate(op.outputs):
            of_tensor[key] = region.enter(_source(graph, op.inputs[-1]), side) if branches else region
    return found


def _source(graph: Graph, key: TensorKey | None) -> TensorKey | None:
    """A branch's switches read its condition either directly or through one Identity."""
    producer = graph.producers.get(key or "")
    return producer.inputs[0] if producer and producer.type == "Identity" and producer.inputs else key
