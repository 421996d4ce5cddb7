"""Adding up one metric through calls, branches and loops."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modelgate.analysis.cost.formulas import Amount
from modelgate.analysis.shapes import Frame, Shapes, Step
from modelgate.core import display
from modelgate.core.causes import UNROLL, Cause
from modelgate.core.shape_rules import Region


class _Share(NamedTuple):
    step: Step
    amount: Amount
    # The graph whose cost it adds: the function, or the costlier side.
    callee: Frame | None


def tally(known: Shapes, places: Mapping[Frame, list[Region]], own: Mapping[Frame, list[Amount]]) -> dict[int, Amount]:
    """Returns each operator's amount by its id, summed over its calls. The frames come with callers first."""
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
    """Returns the total of one frame, and the shares that it is made of."""
    costs = [share.amount.value + (totals[share.callee].value if share.callee else 0) for share in shares]
    regions = _costlier_sides(places, costs)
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
    if region.loop or known.dialect.describe(step.op).family not in ("call", "branch"):
        if not any(each.value or each.unknown for each in (amount, *inside)):
            return _Share(step, amount, None)
        loop = display.shorten(region.loop) if region.loop else step.label
        cause = Cause(f"the loop {loop} is not counted, as it may run any number of times", UNROLL)
        return _Share(step, Amount(0, cause), None)
    costlier = max(step.frames, key=lambda frame: totals[frame].value)
    others = (totals[frame].unknown for frame in step.frames if frame is not costlier)
    return _Share(step, Amount(amount.value, amount.unknown or next(filter(None, others), None)), costlier)


def _costlier_sides(places: Sequence[Region], costs: Sequence[int]) -> set[Region]:
    """Returns the regions that count: of each branch's sides, the one that costs most."""
    totals = dict.fromkeys(places, 0)
    for region, cost in zip(places, costs, strict=True):
        totals[region] += cost
    top = next(iter(places), None)
    while top and top.parent:
        top = top.parent
    order = [top] if top else []
    for region in order:
        order += [side for sides in region.inner.values() for side in sides.values()]
    chosen: dict[Region, list[Region]] = {}
    for region in reversed(order):
        chosen[region] = [max(sides.values(), key=totals.__getitem__) for sides in region.inner.values()]
        totals[region] = totals.get(region, 0) + sum(totals[side] for side in chosen[region])
    counted = order[:1]
    for region in counted:
        counted += chosen[region]
    return set(counted)
