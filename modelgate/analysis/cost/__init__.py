"""What each operator costs in one inference."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from modelgate import display
from modelgate.analysis import operators, shapes
from modelgate.analysis.cost.formulas import Amount, step_cost
from modelgate.analysis.cost.regions import Region, dearer_sides, regions
from modelgate.analysis.shapes import Frame, Shapes, Step
from modelgate.analysis.shapes.facts import ALLOW
from modelgate.model import Graph, Op

if TYPE_CHECKING:
    from modelgate.analysis.metrics import Analysis

__all__ = ["OpCost", "graph_costs", "op_costs"]


class OpCost(NamedTuple):
    """An operator's own work: that of a called graph belongs to the operators in it."""

    graph: Graph
    op: Op
    macs: int
    flops: int
    # The cause and the remedy, when the figure is only a lower bound.
    macs_unknown: str | None = None
    flops_unknown: str | None = None


class _Share(NamedTuple):
    step: Step
    amount: Amount
    # The graph whose cost it adds: the function, or the dearer side.
    callee: Frame | None


def op_costs(analysis: Analysis) -> Sequence[OpCost]:
    """The operators that one inference runs, each summed over its calls. They add up to `macs` and `flops`."""
    return analysis.once(_op_costs)


def graph_costs(analysis: Analysis, graph: str, *, declared: bool = False) -> Sequence[OpCost]:
    """Every operator of any graph, in stored order, run once, whether or not an inference needs it.

    With `declared`, at the model's own shapes, as tfprof counts: an unknown batch size makes the cost unknown.
    """
    frame = (shapes.declared if declared else shapes.for_inference)(analysis).frame(graph)
    steps = {id(step.op): step for step in frame.steps}
    costs = ((op, *step_cost(analysis.model.dialect, steps[id(op)])) for op in frame.graph.ops)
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
    own = {frame: [step_cost(known.model.dialect, step) for step in known.needed(frame)] for frame in frames}
    places = {frame: regions(frame.graph, known.needed(frame)) for frame in frames}
    macs, flops = (
        _tally(known, places, {frame: [pair[metric] for pair in own[frame]] for frame in frames}) for metric in (0, 1)
    )
    ops = {id(step.op): (frame.graph, step.op) for frame in frames for step in known.needed(frame)}
    nothing, found = Amount(), []
    for key, (graph, op) in ops.items():
        if key in macs or key in flops:
            first, second = macs.get(key, nothing), flops.get(key, nothing)
            found.append(OpCost(graph, op, first.value, second.value, first.unknown, second.unknown))
    return found


def _tally(known: Shapes, places: Mapping[Frame, list[Region]], own: Mapping[Frame, list[Amount]]) -> dict[int, Amount]:
    """One metric, by the operator's id. The frames come with callers first."""
    totals: dict[Frame, Amount] = {}
    shares: dict[Frame, list[_Share]] = {}
    for frame in reversed(list(own)):
        rows = zip(known.needed(frame), own[frame], places[frame], strict=True)
        found = [_share(known, step, amount, region, totals) for step, amount, region in rows]
        costs = [share.amount.value + (totals[share.callee].value if share.callee else 0) for share in found]
        counted = dearer_sides(places[frame], costs)
        total, unknown, shares[frame] = 0, None, []
        for share, cost, region in zip(found, costs, places[frame], strict=True):
            cause = share.amount.unknown or (totals[share.callee].unknown if share.callee else None)
            unknown = unknown or cause
            if region in counted:
                total += cost
                shares[frame].append(share)
            elif cause:
                # The side that seems the cheaper may not be.
                shares[frame].append(_Share(share.step, Amount(0, cause), None))
        totals[frame] = Amount(total, unknown)
    runs = Counter({known.entry: 1})
    by_op: dict[int, Amount] = {}
    for frame in own:
        for step, amount, callee in shares[frame] if (times := runs[frame]) else ():
            before = by_op.get(id(step.op))
            if before or times > 1:
                before = before or Amount()
                amount = Amount(before.value + times * amount.value, before.unknown or amount.unknown)
            by_op[id(step.op)] = amount
            if callee:
                runs[callee] += times
    return by_op


def _share(known: Shapes, step: Step, amount: Amount, region: Region, totals: Mapping[Frame, Amount]) -> _Share:
    if not step.frames and not region.loop:
        return _Share(step, amount, None)
    inside = [totals[frame] for frame in step.frames]
    if region.loop or operators.describe(known.model.dialect, step.op).family not in ("call", "branch"):
        if not any(each.value or each.unknown for each in (amount, *inside)):
            return _Share(step, amount, None)
        loop = display.shorten(region.loop) if region.loop else step.label
        cause = f"the loop {loop} is not counted, as it may run any number of times; unroll it, or {ALLOW}"
        return _Share(step, Amount(0, cause), None)
    dearer = max(step.frames, key=lambda frame: totals[frame].value)
    others = (totals[frame].unknown for frame in step.frames if frame is not dearer)
    return _Share(step, Amount(amount.value, amount.unknown or next(filter(None, others), None)), dearer)
