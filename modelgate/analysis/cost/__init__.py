"""What each operator costs in one inference."""

from collections.abc import Sequence
from typing import NamedTuple

from modelgate.analysis import shapes
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.cost.formulas import Amount, step_cost
from modelgate.analysis.cost.tally import tally
from modelgate.core.causes import Cause
from modelgate.core.model import Graph, Op

__all__ = ["OpCost", "graph_costs", "op_costs"]


class OpCost(NamedTuple):
    """An operator's own work: that of a called graph belongs to the operators in it."""

    graph: Graph
    op: Op
    macs: int
    flops: int
    # The cause and the remedy, when the figure is only a lower bound.
    macs_unknown: Cause | None = None
    flops_unknown: Cause | None = None


def op_costs(analysis: Analysis) -> Sequence[OpCost]:
    """Returns the operators that one inference runs, each summed over its calls. They add up to `macs` and `flops`."""
    return analysis.once(_op_costs)


def graph_costs(analysis: Analysis, graph: str, *, declared: bool = False) -> Sequence[OpCost]:
    """Returns every operator of any graph, in stored order, run once, whether or not an inference needs it.

    With `declared`, at the model's own shapes, as tfprof counts: an unknown batch size makes the cost unknown.
    """
    known = (shapes.declared if declared else shapes.for_inference)(analysis)
    frame = known.frame(graph)
    steps = {id(step.op): step for step in frame.steps}
    costs = ((op, *step_cost(known, steps[id(op)])) for op in frame.graph.ops)
    return [OpCost(frame.graph, op, macs.value, flops.value, macs.unknown, flops.unknown) for op, macs, flops in costs]


def _op_costs(analysis: Analysis) -> Sequence[OpCost]:
    if not analysis.model.graphs:
        return ()
    known = shapes.for_inference(analysis)
    reached, frames = {known.entry}, []
    for frame in reversed(known.frames):
        if frame in reached:
            frames.append(frame)
            reached.update(callee for step in known.needed(frame) for callee in step.frames)
    own = {frame: [step_cost(known, step) for step in known.needed(frame)] for frame in frames}
    places = {frame: known.rules.regions(frame, known.needed(frame)) for frame in frames}
    macs, flops = (
        tally(known, places, {frame: [pair[metric] for pair in own[frame]] for frame in frames}) for metric in (0, 1)
    )
    ops = {id(step.op): (frame.graph, step.op) for frame in frames for step in known.needed(frame)}
    nothing, found = Amount(), []
    for key, (graph, op) in ops.items():
        if key in macs or key in flops:
            first, second = macs.get(key, nothing), flops.get(key, nothing)
            found.append(OpCost(graph, op, first.value, second.value, first.unknown, second.unknown))
    return found
