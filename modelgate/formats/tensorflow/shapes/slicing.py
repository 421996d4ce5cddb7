"""Shape rules for Slice and StridedSlice."""

from modelgate.analysis.shapes import algebra, slicing
from modelgate.core.facts import Fact, MisfitError, Size, Step, paired, whole

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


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
    flags = [[step.attr(name, 0) >> at & 1 for at in range(len(strides))] for name in MASKS]
    if not step.attr("offset"):
        return slicing.strided(step[0], starts, stops, strides, *flags)
    # TFLite can give each end as an offset from the first index. Then only the values depend on the start.
    firsts = tuple(
        _first_index(*axis) for axis in zip(step.dims(0), whole(starts), whole(strides), flags[0], strict=False)
    )
    data = Fact(step[0].shape) if None in starts else step[0]
    return slicing.strided(data, firsts, tuple(map(algebra.plus, firsts, stops)), strides, *flags)


def _first_index(size: Size, start: int | None, stride: int | None, from_start: int) -> int | None:
    if size is None or not stride:
        return None
    return slice(None if from_start else start, None, stride).indices(size)[0]
