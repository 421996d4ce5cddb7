"""The array operations that all dialects share, on partly known shapes and values."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from modelgate.analysis.shapes import folding
from modelgate.core import display, limits
from modelgate.core.facts import (
    Dims,
    Elements,
    Fact,
    MisfitError,
    OperandError,
    Size,
    UnknownError,
    count,
    dims,
    paired,
    whole,
)


def plus(*sizes: Any) -> Size:
    return None if None in sizes else int(sum(sizes))


def times(*sizes: Any) -> Size:
    return None if None in sizes else int(math.prod(map(int, sizes)))


def split_evenly(size: Size, parts: Size) -> Size:
    if size is None or parts is None:
        return None
    if not parts or size % parts:
        raise MisfitError(f"a size of {size} does not divide by {parts}")
    return size // parts


def least(*sizes: Any) -> Size:
    return None if None in sizes else int(min(sizes))


def same_size(left: Size, right: Size) -> Size:
    if left is not None and right is not None and left != right:
        raise MisfitError(f"the sizes {left} and {right} must be equal")
    return right if left is None else left


def same_shape(*shapes: Dims | None) -> Dims | None:
    known = [shape for shape in shapes if shape is not None]
    for shape in known[1:]:
        known[0] = tuple(map(same_size, known[0], dims(Fact(shape), len(known[0]))))
    return known[0] if known else None


def axis_of(axis: int, rank: int) -> int:
    if not isinstance(axis, int) or not -rank <= axis < rank:
        raise MisfitError(f"there is no axis {axis} among {rank}")
    return axis % rank


def replaced(shape: Dims, axis: int, *sizes: Size) -> Dims:
    axis = axis_of(axis, len(shape))
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def broadcast(*shapes: Dims) -> Dims:
    result = shapes[0] if shapes else ()
    for shape in shapes[1:]:
        if shape == result or not shape:
            continue
        rank, sizes = max(len(result), len(shape)), []
        for left, right in zip(*((1,) * (rank - len(sizes)) + sizes for sizes in (result, shape)), strict=True):
            if left != right and left not in (1, None) and right not in (1, None):
                raise MisfitError(f"{display.shape(result)} and {display.shape(shape)} do not broadcast")
            sizes.append(right if left == 1 or (left is None and right != 1) else left)
        result = tuple(sizes)
    return result


def unknown_sizes(rank: int | None) -> Fact:
    return Fact(None if rank is None or not 0 <= rank <= limits.RANK else (None,) * rank)


def vector(values: Sequence[Any], dtype: str | None = None) -> Fact:
    return Fact((len(values),), tuple(values), dtype)


def elementwise(facts: Sequence[Fact], function: Callable[..., Any] | None = None) -> Fact:
    if not facts:
        raise OperandError("it has no input")
    shape = facts[0].shape
    if len(facts) > 2 or facts[-1].shape != shape:
        shape = broadcast(*map(dims, facts))
    return Fact(shape, folding.apply(function, facts, shape) if function and facts[0].value else None)


def expand(fact: Fact, shape: Dims) -> Fact:
    return Fact(whole(shape), folding.spread(fact, shape))


def reshape(fact: Fact, target: Sequence[Size]) -> Fact:
    """Returns the shape of a tensor reshaped to `target`, in which -1 stands for whatever is left."""
    shape = [None if size == -1 else size for size in target]
    elements, rest = fact.elements, math.prod(size for size in shape if size is not None)
    if elements is not None:
        if (rest and elements % rest) if None in shape else rest != elements:
            raise MisfitError(f"{display.shape(fact.shape)} does not reshape to {display.shape(target)}")
        if shape.count(None) == 1 and rest:
            shape[shape.index(None)] = elements // rest
    return Fact(tuple(shape), fact.value)


def squeeze(fact: Fact, axes: Sequence[int] | None) -> Fact:
    shape = dims(fact)
    if axes is None and None in shape:
        raise UnknownError
    dropped = {at for at, size in enumerate(shape) if size == 1} if axes is None else _axes(axes, len(shape))
    for axis in dropped:
        same_size(shape[axis], 1)
    return Fact(tuple(size for at, size in enumerate(shape) if at not in dropped), fact.value)


def unsqueeze(fact: Fact, axes: Sequence[int]) -> Fact:
    shape = list(dims(fact))
    for axis in sorted(_axes(axes, len(shape) + len(whole(axes)))):
        shape.insert(axis, 1)
    return Fact(tuple(shape), fact.value)


def _axes(axes: Sequence[int], rank: int) -> set[int]:
    return {axis_of(axis, rank) for axis in whole(axes)}


def transpose(fact: Fact, order: Sequence[int]) -> Fact:
    shape: Any = dims(fact, len(whole(order)))
    if len(_axes(order, len(order))) != len(order):
        raise MisfitError("its permutation repeats an axis")
    value = fact.value and folding.pick(fact, [range(size) for size in shape], order)
    return Fact(tuple(shape[axis] for axis in order), value)


def concat(facts: Sequence[Fact], axis: int | None) -> Fact:
    rank = next((fact.rank for fact in facts if fact.shape is not None), None)
    if rank is None or axis is None:
        return unknown_sizes(rank)
    axis, shapes = axis_of(axis, rank), [dims(fact, rank) for fact in facts]
    others = same_shape(*(replaced(shape, axis, None) for shape in shapes)) or ()
    shape = replaced(others, axis, plus(*(shape[axis] for shape in shapes)))
    if not folding.is_small(shape) or not any(fact.value for fact in facts):
        return Fact(shape)
    rows = count(shape[:axis]) or 1
    value: list[Any] = []
    for row in range(rows):
        for fact, own in zip(facts, shapes, strict=True):
            run = (count(shape[axis + 1 :]) or 0) * (own[axis] or 0)
            value += fact.value[row * run : (row + 1) * run] if fact.value else (None,) * run
    return Fact(shape, tuple(value))


def stack(facts: Sequence[Fact], axis: int) -> Fact:
    shape = same_shape(*(fact.shape for fact in facts))
    return concat([unsqueeze(fact._replace(shape=shape), [axis]) for fact in facts], axis)


def take(fact: Fact, indices: Fact, axis: int, batch_axes: int = 0) -> Fact:
    shape: Any = dims(fact)
    axis, value = axis_of(axis, len(shape)), None
    batch_axes += len(dims(indices)) if batch_axes < 0 else 0
    wanted = indices.value
    if (
        fact.value
        and wanted
        and not batch_axes
        and all(isinstance(at, int) and -shape[axis] <= at < shape[axis] for at in wanted)
    ):
        places = [[at % size for at in wanted] if own == axis else range(size) for own, size in enumerate(shape)]
        value = folding.pick(fact, places)
    return Fact(replaced(shape, axis, *dims(indices)[batch_axes:]), value)


def take_nd(fact: Fact, indices: Fact, batch_axes: int = 0) -> Fact:
    *leading, depth = dims(indices)
    if depth is None:
        raise UnknownError
    shape = (*leading, *dims(fact)[batch_axes + depth :])
    return Fact(shape, take(fact, indices, 0).value if depth == 1 and not batch_axes else None)


def cut(fact: Fact, cuts: Sequence[slice | None], clamps: bool = False) -> Fact:
    """Returns the shape, and any known values, of a tensor sliced along each axis. A slice of None has unknown bounds.

    With `clamps`, a start before the first element becomes the first, also going backwards. NumPy takes nothing then.
    """
    if any(part and 0 in whole((part.start, part.stop, part.step))[2:] for part in cuts):
        raise OperandError("one of its steps is 0")
    if clamps:
        cuts = [
            slice(max(part.start, -size), part.stop, part.step) if size and part and part.start else part
            for size, part in paired(dims(fact), cuts)
        ]
    ranges = [None if size is None or part is None else range(size)[part] for size, part in paired(dims(fact), cuts)]
    shape = tuple(None if indices is None else len(indices) for indices in ranges)
    return Fact(shape, folding.pick(fact, [indices or () for indices in ranges]) if fact.value else None)


def split(fact: Fact, axis: int, sizes: Sequence[Size]) -> list[Fact]:
    shape = dims(fact)
    axis = axis_of(axis, len(shape))
    same_size(shape[axis], plus(*sizes))
    if fact.value is None or None in sizes:
        return [Fact(replaced(shape, axis, size)) for size in sizes]
    parts, start = [], 0
    for size in sizes:
        part = slice(start, start := start + (size or 0))
        parts.append(cut(fact, [part if at == axis else slice(None) for at in range(len(shape))]))
    return parts


def tile(fact: Fact, repeats: Elements) -> Fact:
    return expand(fact, tuple(map(times, dims(fact, len(repeats)), repeats)))


def pad(fact: Fact, before: Elements, after: Elements) -> Fact:
    return Fact(tuple(plus(*sizes) for sizes in zip(dims(fact, len(before)), before, after, strict=True)))


def move_blocks(fact: Fact, block: int, channel_axis: int, to_depth: bool, rank: int = 4) -> Fact:
    spatial, depth = (split_evenly, times) if to_depth else (times, split_evenly)
    batch, *rest = dims(fact, rank)
    sizes = (
        depth(size, block ** (rank - 2)) if at == channel_axis else spatial(size, block)
        for at, size in enumerate(rest, 1)
    )
    return Fact((batch, *sizes))


def scatter(fact: Fact, places: Elements | None, updates: Fact) -> Fact:
    """Returns a small tensor with some elements replaced, which is how exporters assign to the entries of a shape."""
    if fact.value is None or fact.rank != 1 or places is None:
        return Fact(fact.shape)
    values = list(fact.value)
    for place, value in zip(places, updates.value or (None,) * len(places), strict=False):
        if not -len(values) <= place < len(values):
            raise MisfitError(f"there is no index {place} in a size of {len(values)}")
        values[place] = value
    return Fact(fact.shape, tuple(values))


def reduce(fact: Fact, axes: Sequence[int] | None, keep: bool, name: str = "") -> Fact:
    """Returns a tensor reduced over some axes, or over all if `axes` is None."""
    if axes is None and not keep and fact.shape is None:
        return Fact(())
    shape = dims(fact)
    gone = set(range(len(shape))) if axes is None else _axes(axes, len(shape))
    kept = tuple(1 if at in gone else size for at, size in enumerate(shape) if keep or at not in gone)
    return Fact(kept, folding.reduce(name, fact, gone))


def arange(start: Any, stop: Any, stride: Any, dtype: str | None = None) -> Fact:
    """Returns the tensor of a range of numbers. `dtype` is the type that the runtime divides in, if not a double."""
    if None in (start, stop, stride):
        return Fact((None,))
    if not stride:
        raise OperandError("its step is 0")
    if not math.isfinite((stop - start) / stride):
        raise OperandError("it has no end")
    is_whole = all(isinstance(bound, int) for bound in (start, stop, stride))
    if is_whole:
        length = max(-((start - stop) // stride), 0)
    else:
        length = max(math.ceil(folding.rounded(folding.rounded(stop - start, dtype) / stride, dtype)), 0)
    return Fact((length,), tuple(range(start, stop, stride)) if is_whole and length <= folding.MOST_ELEMENTS else None)


def scaled(size: int | None, scale: float | None) -> int | None:
    (product,) = folding.as_dtype((None if size is None or scale is None else size * scale,), "float32") or (None,)
    return None if product is None else math.floor(product)


def cut_axes(
    fact: Fact, axes: Sequence[int], starts: Elements, stops: Elements, strides: Elements, clamps: bool = False
) -> Fact:
    rank = len(dims(fact))
    parts = {
        axis_of(axis, rank): None if None in bounds else slice(*bounds)
        for axis, *bounds in paired(axes, starts, stops, strides)
    }
    return cut(fact, [parts.get(axis, slice(None)) for axis in range(rank)], clamps)


def flatten(fact: Fact, axis: int) -> Fact:
    shape = dims(fact)
    return Fact((count(shape[:axis]), count(shape[axis:])), fact.value)


def squeeze_ones(fact: Fact, axes: Sequence[int] | None) -> Fact:
    """Returns a tensor without those of the given axes that have size 1. Unlike `squeeze`, it keeps the others."""
    shape = dims(fact)
    if any(shape[axis] is None for axis in _axes(axes or (), len(shape))):
        raise UnknownError
    return squeeze(fact, axes and [axis for axis in axes if shape[axis] == 1])


def one_hot(indices: Fact, axis: int, depth: Size) -> Fact:
    return Fact(replaced(dims(unsqueeze(indices, [axis])), axis, depth))
