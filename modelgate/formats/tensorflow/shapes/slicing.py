"""Slice and StridedSlice."""

from modelgate.analysis.shapes import algebra
from modelgate.core.facts import Fact, MisfitError, OperandError, Size, Step, paired

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def by_size(step: Step) -> Fact:
    shape = step.dims(0, step[2].elements if step[0].shape is None else None)
    starts, lengths = step.partial(1, len(shape)), step.partial(2, len(shape))
    sizes = []
    for size, start, length in paired(shape, starts, lengths):
        left = algebra.plus(size, start and -start)
        if left is not None and length is not None and length > left:
            raise MisfitError(f"it takes {length} from {start} of a size of {size}")
        sizes.append(left if length == -1 else length)
    if step[0].value is None or None in starts or None in sizes:
        return Fact(tuple(sizes))
    return algebra.cut(step[0], [slice(start, start + size) for start, size in paired(starts, sizes)])


def strided(step: Step) -> Fact:
    shape, strides = step.dims(0), step.partial(3)
    starts, stops = step.partial(1, len(strides)), step.partial(2, len(strides))
    masks = [[bool(step.attr(name, 0) >> at & 1) for name in _MASKS] for at in range(len(strides))]
    spare = len(shape) - sum(not (ellipsis or new) for _, _, ellipsis, new, _ in masks)
    if sum(ellipsis for _, _, ellipsis, _, _ in masks) > 1:
        raise OperandError("it has more than one ellipsis")
    if spare < 0:
        raise MisfitError(f"it has more indices than the {len(shape)} axes of its input")
    cuts: list[slice | None] = []
    # For each axis of the result, the input's axis, or None for a new one.
    sources: list[int | None] = []
    for start, stop, stride, (from_start, to_end, ellipsis, new, shrink) in paired(starts, stops, strides, masks):
        if ellipsis:
            sources += range(len(cuts), len(cuts) + spare)
            cuts += [slice(None)] * spare
        elif new:
            sources.append(None)
        elif shrink:
            cuts.append(_index(0 if from_start else start, shape[len(cuts)]))
        else:
            # TFLite can give the end as an offset from the start.
            stop = algebra.plus(start, stop) if step.attr("offset") else stop
            bounded = stride is not None and (from_start or start is not None) and (to_end or stop is not None)
            sources.append(len(cuts))
            cuts.append(slice(None if from_start else start, None if to_end else stop, stride) if bounded else None)
    sources += range(len(cuts), len(shape))
    found = algebra.cut(step[0], cuts + [slice(None)] * (len(shape) - len(cuts)))
    sizes = found.shape or ()
    return Fact(tuple(1 if axis is None else sizes[axis] for axis in sources), found.value)


def _index(at: int | None, size: Size) -> slice | None:
    if at is None:
        return None
    if size is not None and not -size <= at < size:
        raise MisfitError(f"there is no index {at} in a size of {size}")
    return slice(at, at + 1 or None)
