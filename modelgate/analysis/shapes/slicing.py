"""Slices with masks, as NumPy's indexing has them."""

from collections.abc import Sequence

from modelgate.analysis.shapes import algebra
from modelgate.core.facts import Elements, Fact, MisfitError, OperandError, Size, dims, paired


def strided(
    fact: Fact, starts: Elements, stops: Elements, strides: Elements, *flags: Sequence[object], clamps: bool = False
) -> Fact:
    """Returns the shape of a strided slice.

    Five flags say of each index: from the start, to the end, ellipsis, new axis, dropped.
    """
    shape = dims(fact)
    masks = [[at < len(flag) and bool(flag[at]) for flag in flags] for at in range(len(strides))]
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
            bounded = stride is not None and (from_start or start is not None) and (to_end or stop is not None)
            sources.append(len(cuts))
            cuts.append(slice(None if from_start else start, None if to_end else stop, stride) if bounded else None)
    sources += range(len(cuts), len(shape))
    found = algebra.cut(fact, cuts + [slice(None)] * (len(shape) - len(cuts)), clamps)
    sizes = found.shape or ()
    return Fact(tuple(1 if axis is None else sizes[axis] for axis in sources), found.value)


def _index(at: int | None, size: Size) -> slice | None:
    if at is None:
        return None
    if size is not None and not -size <= at < size:
        raise MisfitError(f"there is no index {at} in a size of {size}")
    return slice(at, at + 1 or None)
