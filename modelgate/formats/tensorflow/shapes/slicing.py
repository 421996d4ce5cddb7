"""Slice and StridedSlice."""

from modelgate.analysis.shapes import algebra, slicing
from modelgate.core.facts import Fact, MisfitError, Step, paired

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
    strides = step.partial(3)
    starts, stops = step.partial(1, len(strides)), step.partial(2, len(strides))
    # TFLite can give the end as an offset from the start.
    stops = tuple(map(algebra.plus, starts, stops)) if step.attr("offset") else stops
    flags = ([step.attr(name, 0) >> at & 1 for at in range(len(strides))] for name in _MASKS)
    return slicing.strided(step[0], starts, stops, strides, *flags)
