"""What each operator costs in one inference."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from modelgate.analysis import shapes
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.cost.formulas import Amount, step_costs
from modelgate.analysis.cost.tally import tally
from modelgate.core.causes import Cause
from modelgate.core.model import Graph, Op

__all__ = ["OpCost", "graph_costs", "op_costs"]


class OpCost(NamedTuple):
    """The MACs and FLOPs of one operator itself, without those of the graphs that it calls."""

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
    costs = step_costs(known, (steps[id(op)] for op in frame.graph.ops))
    return _as_costs((frame.graph, op, cost) for op, cost in zip(frame.graph.ops, costs, strict=True))


def _op_costs(analysis: Analysis) -> Sequence[OpCost]:
    if not analysis.model.graphs:
        return ()
    known = shapes.for_inference(analysis)
    reached, frames = {known.entry}, []
    for frame in reversed(known.frames):
        if frame in reached:
            frames.append(frame)
            reached.update(callee for step in known.needed(frame) for callee in step.frames)
    own = {frame: list(step_costs(known, known.needed(frame))) for frame in frames}
    places = {frame: known.rules.regions(frame, known.needed(frame)) for frame in frames}
    if len(frames) == 1 and not any(region.depth for region in set(places[known.entry])):
        # Most models have no control flow: each operator runs once.
        steps = zip(known.needed(known.entry), own[known.entry], strict=True)
        return _as_costs((known.entry.graph, step.op, cost) for step, cost in steps)
    macs, flops = (
        tally(known, places, {frame: [pair[metric] for pair in own[frame]] for frame in frames}) for metric in (0, 1)
    )
    ops = {id(step.op): (frame.graph, step.op) for frame in frames for step in known.needed(frame)}
    counted = (key for key in ops if key in macs or key in flops)
    return _as_costs((*ops[key], (macs.get(key, Amount()), flops.get(key, Amount()))) for key in counted)


def _as_costs(rows: Iterable[tuple[Graph, Op, tuple[Amount, Amount]]]) -> list[OpCost]:
    return [OpCost(graph, op, macs, flops, why, why_flops) for graph, op, ((macs, why), (flops, why_flops)) in rows]
