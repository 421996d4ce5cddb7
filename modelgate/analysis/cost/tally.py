"""Adding up one metric through calls, branches and loops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from modelgate.analysis import operators
from modelgate.analysis.cost.formulas import Amount
from modelgate.analysis.cost.regions import Region, dearer_sides
from modelgate.analysis.shapes import Frame, Shapes, Step
from modelgate.analysis.shapes.facts import ALLOW
from modelgate.core import display


class _Share(NamedTuple):
    step: Step
    amount: Amount
    # The graph whose cost it adds: the function, or the dearer side.
    callee: Frame | None


def tally(known: Shapes, places: Mapping[Frame, list[Region]], own: Mapping[Frame, list[Amount]]) -> dict[int, Amount]:
    """By the operator's id, summed over its calls. The frames come with callers first."""
    if len(own) == 1 and not any(region.depth for region in places[known.entry]):
        # Most models have no control flow: each operator runs once.
        steps = known.needed(known.entry)
        return {id(step.op): amount for step, amount in zip(steps, own[known.entry], strict=True)}
    totals: dict[Frame, Amount] = {}
    shares: dict[Frame, list[_Share]] = {}
    for frame in reversed(list(own)):
        rows = zip(known.needed(frame), own[frame], places[frame], strict=True)
        found = [_share(known, step, amount, region, totals) for step, amount, region in rows]
        totals[frame], shares[frame] = _counted(found, places[frame], totals)
    runs = Counter({known.entry: 1})
    by_op: dict[int, Amount] = {}
    for frame in own:
        times = runs[frame]
        for step, amount, callee in shares[frame] if times else ():
            before = by_op.get(id(step.op))
            if before or times > 1:
                before = before or Amount()
                amount = Amount(before.value + times * amount.value, before.unknown or amount.unknown)
            by_op[id(step.op)] = amount
            if callee:
                runs[callee] += times
    return by_op


def _counted(shares: list[_Share], places: list[Region], totals: Mapping[Frame, Amount]) -> tuple[Amount, list[_Share]]:
    """The total of one frame, and the shares that it is made of."""
    costs = [share.amount.value + (totals[share.callee].value if share.callee else 0) for share in shares]
    regions = dearer_sides(places, costs)
    total, unknown, kept = 0, None, []
    for share, cost, region in zip(shares, costs, places, strict=True):
        cause = share.amount.unknown or (totals[share.callee].unknown if share.callee else None)
        unknown = unknown or cause
        if region in regions:
            total += cost
            kept.append(share)
        elif cause:
            # The side that seems the cheaper may not be.
            kept.append(_Share(share.step, Amount(0, cause), None))
    return Amount(total, unknown), kept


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
