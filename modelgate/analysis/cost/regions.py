"""TensorFlow 1's branches and loops, which are edges among a graph's own operators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from modelgate.analysis.shapes import Step
from modelgate.analysis.shapes.control import ENTERS, MERGES
from modelgate.core.model import Graph, TensorKey

_SWITCHES, _EXITS = ("Switch", "RefSwitch"), ("Exit", "RefExit")


@dataclass(eq=False)
class Region:
    """One side of a branch, a loop's body, or the graph outside them all."""

    parent: Region | None = None
    depth: int = 0
    # The name of the loop that it is, or is inside.
    loop: str | None = None
    is_side: bool = False
    # By the branch's condition or the loop's name, then by side.
    inner: dict[TensorKey | None, dict[int, Region]] = field(default_factory=dict)

    def enter(self, key: TensorKey | None, side: int, loop: str | None = None) -> Region:
        region = Region(self, self.depth + 1, loop or self.loop, loop is None)
        return self.inner.setdefault(key, {}).setdefault(side, region)


def regions(graph: Graph, steps: Sequence[Step]) -> list[Region]:
    """The region of each step."""
    top, found = Region(), []
    if not any(step.op.type in _SWITCHES or step.op.type in ENTERS for step in steps):
        return [top] * len(steps)
    of_tensor: dict[TensorKey | None, Region] = {}
    of_op: dict[str, Region] = {}
    for step in steps:
        op = step.op
        around = [of_tensor.get(key, top) for key in op.inputs] + [of_op.get(name, top) for name in op.control_inputs]
        region = max(around, key=lambda each: each.depth, default=top)
        if op.type in ENTERS:
            name = str(step.attr("frame_name", op.name))
            region = region.enter(name, 0, name)
        elif op.type in _EXITS or (op.type in MERGES and region.is_side):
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


def dearer_sides(places: Sequence[Region], costs: Sequence[int]) -> set[Region]:
    """The regions that count: of each branch's sides, the one that costs most."""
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
