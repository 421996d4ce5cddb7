"""Adding up one metric through calls, branches and loops."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modelgate.analysis.cost.formulas import Amount
from modelgate.analysis.shapes import Frame, Shapes, Step
from modelgate.core import display
from modelgate.core.causes import UNROLL, Cause
from modelgate.core.shape_rules import Region

# Nested loops and calls multiply, and could go past what a float holds.
_MOST_RUNS = 2**64


class _Share(NamedTuple):
    step: Step
    amount: Amount
    # The graphs whose cost it adds, and how often: the function, the costlier side, or a loop's condition and body.
    callees: Sequence[tuple[Frame, int]] = ()


def tally(known: Shapes, places: Mapping[Frame, list[Region]], own: Mapping[Frame, list[Amount]]) -> dict[int, Amount]:
    """Returns each operator's cost by its id, multiplied by how often its graph is called.

    The graphs in `own` must come with callers first.
    """
    totals: dict[Frame, Amount] = {}
    shares: dict[Frame, list[_Share]] = {}
    for frame in reversed(list(own)):
        rows = zip(known.needed(frame), own[frame], places[frame], strict=True)
        found = [_share(known, step, amount, region, totals) for step, amount, region in rows]
        totals[frame], shares[frame] = _counted(frame, found, places[frame], totals)
    runs = Counter({known.entry: 1})
    by_op: dict[int, Amount] = {}
    for frame in own:
        times = runs[frame]
        if times:
            for step, amount, callees in shares[frame]:
                before = by_op.get(id(step.op))
                if before or times > 1:
                    before = before or Amount()
                    amount = Amount(before.value + times * amount.value, before.unknown or amount.unknown)
                by_op[id(step.op)] = amount
                for callee, calls in callees:
                    runs[callee] = min(runs[callee] + times * calls, _MOST_RUNS)
    return by_op


def _counted(
    frame: Frame, shares: list[_Share], places: list[Region], totals: Mapping[Frame, Amount]
) -> tuple[Amount, list[_Share]]:
    """Returns the cost of one run of a graph, and those of `shares` that count.

    Of a branch, only the costlier side does.
    """
    costs = [
        share.amount.value + sum(totals[callee].value * times for callee, times in share.callees) for share in shares
    ]
    unfit = {region for share, region in zip(shares, places, strict=True) if share.step.problem in frame.misfits}
    regions, impossible = _costlier_sides(places, costs, unfit)
    total, unknown, kept = 0, None, []
    for share, cost, region in zip(shares, costs, places, strict=True):
        if region in impossible:
            continue
        cause = next(
            filter(None, (share.amount.unknown, *(totals[callee].unknown for callee, _ in share.callees))), None
        )
        unknown = unknown or cause
        if region in regions:
            total += cost
            kept.append(share)
        elif cause:
            # The branch that seems cheaper has an unknown cost, so it may be the costlier.
            kept.append(_Share(share.step, Amount(0, cause)))
    return Amount(total, unknown), kept


def _share(known: Shapes, step: Step, amount: Amount, region: Region, totals: Mapping[Frame, Amount]) -> _Share:
    if not step.frames and region.times == 1:
        return _Share(step, amount)
    if region.times == 0:
        return _Share(step, Amount())
    runs_once = not step.frames or known.dialect.describe(step.op).family in ("call", "branch")
    if region.times is None or not (runs_once or step.runs):
        if not any(counted.value or counted.unknown for counted in (amount, *map(totals.__getitem__, step.frames))):
            return _Share(step, amount)
        loop = display.shorten(region.loop) if region.loop and region.times is None else step.label
        cause = Cause(f"the loop {loop} is not counted, as it may run any number of times", UNROLL)
        return _Share(step, Amount(0, known.rules.unsized[0] if known.rules.unsized else cause))
    callees, unknown = list(zip(step.frames, step.runs or (), strict=False)), amount.unknown
    if runs_once and step.frames:
        costlier = max(step.frames, key=lambda frame: totals[frame].value)
        others = (totals[frame].unknown for frame in step.frames if frame is not costlier)
        callees, unknown = [(costlier, 1)], unknown or next(filter(None, others), None)
    repeated = [(frame, times * region.times) for frame, times in callees if times]
    return _Share(step, Amount(amount.value * min(region.times, _MOST_RUNS), unknown), repeated)


def _costlier_sides(
    places: Sequence[Region], costs: Sequence[int], unfit: set[Region]
) -> tuple[set[Region], set[Region]]:
    """Returns the costliest side of each branch, and separately the sides that cannot run."""
    totals = dict.fromkeys(places, 0)
    for region, cost in zip(places, costs, strict=True):
        totals[region] += cost
    top = next(iter(places), None)
    while top and top.parent:
        top = top.parent
    order = [top] if top else []
    for region in order:
        order += [side for sides in region.inner.values() for side in sides.values()]
    impossible: set[Region] = set()
    for region in order:
        for sides in region.inner.values():
            has_other = any(side not in unfit for side in sides.values())
            impossible.update(side for side in sides.values() if region in impossible or (has_other and side in unfit))
    chosen: dict[Region, list[Region]] = {}
    for region in reversed(order):
        chosen[region] = [
            max(sides.values(), key=lambda side: (side not in impossible, totals[side]))
            for sides in region.inner.values()
        ]
        totals[region] = totals.get(region, 0) + sum(totals[side] for side in chosen[region])
    counted = order[:1]
    for region in counted:
        counted += chosen[region]
    return set(counted), impossible
