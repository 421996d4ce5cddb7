"""Shape rules for TensorFlow 1's branches and loops, which are edges among a graph's own operators."""

import itertools
from collections.abc import Mapping, Sequence
from functools import reduce

from modelgate.analysis.shapes import trip_count
from modelgate.analysis.shapes.control import either
from modelgate.core import limits
from modelgate.core.causes import Cause
from modelgate.core.facts import SCALAR, UNKNOWN, Fact, Frame, Step, count, paired
from modelgate.core.model import Graph, Op, TensorKey
from modelgate.core.shape_rules import Region, ShapeRules

_ENTERS, EXITS, _BACK_EDGES = ("Enter", "RefEnter"), ("Exit", "RefExit"), ("NextIteration", "RefNextIteration")
_SWITCHES, _MERGES = ("Switch", "RefSwitch"), ("Merge", "RefMerge")
LOOP_EDGES = frozenset({*_ENTERS, *_MERGES})
# A key that no tensor or loop has.
_BODY = -1


def loop_edge(frame: Frame, step: Step, declared: bool) -> list[Fact]:
    """Returns the output shapes of an Enter or a Merge.

    On the first pass, loop variables are assumed to keep their shapes.
    """
    steady = frame.optimistic and not declared
    if step.op.type in _ENTERS:
        if step.attr("is_constant"):
            return [step[0]]
        # The importer passes on the shape of a reference.
        keeps = steady or (declared and step.op.type == "RefEnter")
        return [step[0]._replace(value=None, shape=step[0].shape if keeps else None, is_weight=False)]
    forward = [fact for key, fact in paired(step.op.inputs, step.given) if not _is_back_edge(frame, key)]
    if len(forward) < len(step.inputs) and not steady:
        return [Fact(cause=Cause(f"a shape may change between iterations of the loop at {step.label}")), SCALAR]
    # A branch whose shapes do not fit cannot be the one that ran.
    possible = [fact for fact in forward if declared or fact.cause not in frame.misfits] or forward
    return [reduce(either, possible)._replace(value=None, is_weight=False), SCALAR]


def loop_exit(frame: Frame, step: Step) -> Fact:
    """Returns the output shape of an Exit. A tensor list leaves the loop with the element shape that the body wrote."""
    edge = _back_edge(frame.graph, step.op)
    turned = frame.facts.get(edge.outputs[0] or "", UNKNOWN) if edge and edge.outputs else UNKNOWN
    content = either(step.content, turned.content) if step[0].content and turned.content else step[0].content
    return step[0]._replace(content=content)


def back_edges_by_exit(graph: Graph) -> dict[str, Op]:
    return {op.name: edge for op in graph.ops if op.type in EXITS and (edge := _back_edge(graph, op))}


def _back_edge(graph: Graph, exit_op: Op) -> Op | None:
    """Returns the operator on the loop's back edge for an Exit, found by way of its Switch and its Merge."""
    merge: Op | None = exit_op
    for _ in range(2):
        merge = graph.producers.get(merge.inputs[0] or "") if merge and merge.inputs else None
    feeders = (graph.producers.get(key or "") for key in (merge.inputs if merge else ()))
    return next((op for op in feeders if op and op.type in _BACK_EDGES), None)


def with_written_elements(frame: Frame, step: Step) -> Fact:
    """Returns the handle of a tensor array, with the shape of what was put into it so far, if that is all alike."""
    graph, handle = frame.graph, step.op.inputs[0]
    for _ in range(limits.NESTING_DEPTH):
        producer = graph.producers.get(handle or "")
        handle = producer.inputs[0] if producer and producer.type in _ENTERS and producer.inputs else handle
    shapes, handles = set(), [handle]
    for op in (
        op for key in itertools.islice(handles, limits.NESTING_DEPTH) for op in graph.consumers.get(key or "", ())
    ):
        if op.type in _ENTERS:
            handles += op.outputs
        elif op.type in ("TensorArrayWriteV3", "TensorArrayScatterV3", "TensorArraySplitV3") and len(op.inputs) > 2:
            shape = None if op.type == "TensorArraySplitV3" else frame.facts.get(op.inputs[2] or "", UNKNOWN).shape
            shapes.add(shape and shape[op.type == "TensorArrayScatterV3" :])
    if len(shapes) != 1 or count(element := shapes.pop()) is None:
        return step[0]
    return step[0]._replace(content=step.content._replace(content=Fact(element)))


def loops_are_steady(frame: Frame) -> bool:
    return all(
        step.result.shape == either(step.result, frame.facts.get(key, UNKNOWN)).shape
        for step in frame.steps
        if step.op.type in _MERGES and step.outputs
        for key in step.op.inputs
        if key is not None and _is_back_edge(frame, key)
    )


def _is_back_edge(frame: Frame, key: TensorKey | None) -> bool:
    producer = None if key is None else frame.graph.producers.get(key)
    return producer is not None and producer.type in _BACK_EDGES


def _turns(rules: ShapeRules, frame: Frame, test: Op) -> int | None:
    """Returns the trip count of a loop, or None if unknown.

    Each loop variable is a Merge of an Enter and a NextIteration, and a Switch on the loop's condition.
    """
    graph, variables = frame.graph, []
    for switch in graph.consumers.get(next(iter(test.outputs), None) or "", ()):
        merge = graph.producers.get(switch.inputs[0] or "")
        edges = [graph.producers.get(key or "") for key in merge.inputs] if merge else []
        sources = {op.type in _ENTERS: op.inputs[0] for op in edges if op and op.inputs}
        if len(edges) != 2 or len(sources) != 2 or len(switch.outputs) != 2:
            return None
        start = frame.facts.get(sources[True] or "", UNKNOWN)
        variables.append(trip_count.Variable(start, switch.inputs[0], switch.outputs[1], sources[False] or ""))
    return trip_count.count(rules, variables, frame, next(iter(test.inputs), None) or "", frame)


def regions(rules: ShapeRules, frame: Frame, steps: Sequence[Step]) -> list[Region]:
    """Returns the loop or branch that each operator lies in, with how often that runs.

    A loop's condition runs once more than the body inside it.
    """
    graph, top, found = frame.graph, Region(), []
    if not any(step.op.type in _SWITCHES or step.op.type in _ENTERS for step in steps):
        return [top] * len(steps)
    of_tensor: dict[TensorKey | None, Region] = {}
    of_op: dict[str, Region] = {}
    turns_of: dict[Region, int | None] = {}
    for step in steps:
        op = step.op
        around = [of_tensor.get(key, top) for key in op.inputs] + [of_op.get(name, top) for name in op.control_inputs]
        region = max(around, key=lambda region: region.depth, default=top)
        if op.type in _ENTERS:
            name = str(step.attr("frame_name", op.name))
            region = region.enter(name, 0, name, None)
        elif op.type in EXITS or (op.type in _MERGES and region.is_side):
            region = region.parent or top
        of_op[op.name] = region
        found.append(region)
        condition = graph.producers.get(op.inputs[-1] or "") if op.type in _SWITCHES and op.inputs else None
        branches = op.type in _SWITCHES and op.inputs and not (condition and condition.type == "LoopCond")
        if op.type == "LoopCond" and region.loop and not region.is_side:
            turns_of[region] = _turns(rules, frame, op)
        for side, key in enumerate(op.outputs):
            of_tensor[key] = region.enter(_source(graph, op.inputs[-1]), side) if branches else region
            if op.type in _SWITCHES and side == 1 and not branches:
                of_tensor[key] = region.enter(_BODY, 0, region.loop or op.name)
    pending = [top]
    for region in pending:
        for key, sides in region.inner.items():
            for inner in sides.values():
                inner.times = _times(inner, region, key == _BODY, turns_of)
                pending.append(inner)
    return found


def _times(region: Region, around: Region, is_body: bool, turns_of: Mapping[Region, int | None]) -> int | None:
    if around.times is None or region.is_side:
        return around.times
    turned = turns_of.get(around if is_body else region)
    if turned is None:
        return None
    return around.times // (turned + 1) * turned if is_body else around.times * (turned + 1)


def _source(graph: Graph, key: TensorKey | None) -> TensorKey | None:
    """Returns the condition tensor that a Switch reads, directly or through one Identity."""
    producer = graph.producers.get(key or "")
    return producer.inputs[0] if producer and producer.type == "Identity" and producer.inputs else key
