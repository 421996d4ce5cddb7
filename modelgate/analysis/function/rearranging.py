"""The formulas that dialects share for operators that only move elements: transposes, slices and concatenations."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from modelgate.analysis.function.formulas import size_along
from modelgate.analysis.shapes import folding
from modelgate.analysis.shapes.algebra import axis_of
from modelgate.core.facts import Elements, UnknownError, count, paired, whole
from modelgate.core.flow import INDICES, INPUTS
from modelgate.core.flow_writer import FlowWriter
from modelgate.core.model import TensorAttribute

# An axis of up to this size is followed element by element, since it may be an image's colours.
MOST_COLOURS = 4


def reshaped(flow: FlowWriter, x: int) -> int:
    """Returns the node of an operator that keeps its input's elements in their order."""
    stored = flow.stored.get(x) if flow.is_constant(x) else None
    shape: Any = flow.step.result.shape
    if stored is None or count(shape) is None or shape == stored.shape:
        return x
    # A packed weight is unpacked to more elements than it stores.
    if stored.transposes and count(shape) != math.prod(stored.shape):
        return flow.table()
    return flow.constant(stored._replace(shape=shape))


def transposed(flow: FlowWriter, order: Sequence[Any] | None) -> int:
    """Transposes the first input. With no order, the axes are reversed."""
    x, shape = flow[0], flow.step.dims(0)
    listed = whole(order) if order else range(len(shape))[::-1]
    if None in listed:
        raise UnknownError
    axes = tuple(axis_of(axis, len(shape)) for axis in listed)
    if sorted(axes) != list(range(len(shape))):
        raise UnknownError
    if flow.is_constant(x):
        stored = flow.stored.get(x)
        return flow.constant(stored.transposed(axes)) if stored and stored.shape == shape else x
    wide = [axis for axis in axes if shape[axis] != 1]
    return x if wide == sorted(wide) else flow.node("transpose", x, order=",".join(map(str, wide)))


def taken(flow: FlowWriter, size: int | None, indices: Sequence[int]) -> int:
    """Takes some indices of one axis of the first input."""
    x = flow[0]
    if not size or not indices or flow.nodes[x].stage <= INDICES:
        raise UnknownError
    if indices == range(size) or (size <= MOST_COLOURS and list(indices) == list(range(size))):
        return x
    is_reordered = size <= MOST_COLOURS and sorted(indices) == list(range(size))
    if is_reordered or (size <= MOST_COLOURS and len(indices) <= size and flow.nodes[x].stage == INPUTS):
        return flow.node("channels", x, size=size, numbers=tuple(map(float, indices)))
    if len(indices) > 1 and not (isinstance(indices, range) and indices.step > 0):
        raise UnknownError
    return flow.node("part", x, numbers=(indices[0] / size, len(indices) / size))


def cut(flow: FlowWriter, cuts: Mapping[int, tuple[Any, Any, Any]]) -> int:
    """Slices the first input. `cuts` has a start, a stop and a step, as Python has them, for some of its axes."""
    shape = flow.step.dims(0)
    kept = {}
    for axis, bounds in cuts.items():
        size, (start, stop, step) = shape[axis_of(axis, len(shape))], whole(bounds)
        if size is None and not start and step in (1, None) and (stop is None or stop >= 2**31 - 1):
            continue
        if size is None or step == 0:
            raise UnknownError
        if (indices := range(size)[start:stop:step]) != range(size):
            kept[axis] = size, indices
    if len(kept) > 1:
        raise UnknownError
    return taken(flow, *next(iter(kept.values()))) if kept else flow[0]


def strided(flow: FlowWriter, bounds: Sequence[Sequence[Any]], *flags: Sequence[object]) -> int:
    """Slices the first input with masks. `bounds` are the starts, stops and steps.

    Five flags say of each index: from the start, to the end, ellipsis, new axis, dropped.
    """
    masks = [[at < len(flag) and bool(flag[at]) for flag in flags] for at in range(len(bounds[0]))]
    spare = len(flow.step.dims(0)) - sum(not (ellipsis or new) for _, _, ellipsis, new, _ in masks)
    cuts, axis = {}, 0
    for start, stop, step, (from_start, to_end, ellipsis, new, dropped) in paired(*bounds, masks):
        if ellipsis or new:
            axis += spare if ellipsis else 0
            continue
        first = None if from_start else start
        cuts[axis] = (first, (first or 0) + 1 or None, 1) if dropped else (first, None if to_end else stop, step)
        axis += 1
    return cut(flow, cuts)


def by_size(flow: FlowWriter, starts: Sequence[Any], lengths: Sequence[Any]) -> int:
    """Slices each axis of the first input from a start, by a length that is -1 for the rest."""
    rows = enumerate(paired(whole(starts), whole(lengths)))
    return cut(flow, {axis: (start, None if length == -1 else start + length, 1) for axis, (start, length) in rows})


def reversed_along(flow: FlowWriter, axes: Sequence[Any]) -> int:
    return cut(flow, dict.fromkeys(whole(axes), (None, None, -1)))


def gathered(flow: FlowWriter, axis: Any, indices: int = 1) -> int:
    """Looks indices up in a stored table, or takes constant indices of an activation."""
    table = flow.stored.get(flow[0]) if flow.is_constant(flow[0]) else None
    if table and len(table.shape) == 2 and axis == 0:
        return flow.layer(flow[indices], flow[0], ((1,), (0,)))
    size, listed = size_along(flow, axis), _indices(flow, indices)
    if not all(-size <= index < size for index in listed):
        raise UnknownError
    wrapped = [index % size for index in listed]
    is_run = wrapped and wrapped == list(range(wrapped[0], wrapped[0] + len(wrapped)))
    return taken(flow, size, range(wrapped[0], wrapped[-1] + 1) if is_run else wrapped)


def _indices(flow: FlowWriter, index: int) -> Elements:
    """Returns the whole numbers in one of the operator's inputs, also where shape inference does not follow values."""
    stored = flow.stored.get(flow[index]) if flow.is_constant(flow[index]) else None
    values = flow.step.known(index)
    if values is None and stored and not stored.transposes:
        values = folding.constant(TensorAttribute(stored.weight.dtype, stored.shape, stored.weight.values)).value
    if values is None:
        raise UnknownError
    return whole(values)


def split(flow: FlowWriter) -> list[int]:
    """Splits or unstacks the first input. The sizes of the parts follow from the operator's shapes."""
    parts = [fact.shape for fact in flow.step.outputs]
    shape = flow.step.dims(0)
    if len(parts) == 1:
        return [flow[0]]
    lengths: list[Any] = [1] * len(parts)
    if all(part is not None and len(part) == len(shape) for part in parts):
        columns = zip(shape, zip(*parts, strict=True), strict=True)
        lengths = next((list(sizes) for size, sizes in columns if set(sizes) != {size}), [None])
    if None in parts or None in lengths:
        raise UnknownError
    found, start = [], 0
    for length in lengths:
        found.append(taken(flow, sum(lengths), range(start, start + length)))
        start += length
    return found


def joined(flow: FlowWriter, operands: Sequence[int]) -> int:
    """Concatenates or stacks nodes. Colours that were taken apart and are put together again become a reordering."""
    if len(operands) == 1:
        return operands[0]
    parts = [flow.nodes[operand] for operand in operands]
    parts = [flow.nodes[part.inputs[0]] if part.kind == "quantize" else part for part in parts]
    if {part.kind for part in parts} == {"channels"} and len({(part.inputs, part.size) for part in parts}) == 1:
        order = tuple(index for part in parts for index in part.numbers)
        if sorted(order) == list(range(parts[0].size)):
            return flow.node("channels", *parts[0].inputs, size=len(order), numbers=order)
    return flow.node("concat", *operands)


def concat(flow: FlowWriter) -> int:
    return joined(flow, flow.given)
