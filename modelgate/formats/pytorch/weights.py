"""Tensors to weights: elements that several tensors share count once."""

import bisect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from modelgate.core import display
from modelgate.core.errors import ReadError
from modelgate.core.model import Role, Values, Weight
from modelgate.formats.common import roles
from modelgate.formats.common.parsing import unique_name
from modelgate.formats.pytorch import types
from modelgate.formats.pytorch.storages import Storage
from modelgate.formats.pytorch.tensors import TensorView


class _Extent(NamedTuple):
    """Where a view lies in its storage, in bytes."""

    start: int
    end: int
    size: int
    # Each one's length and stride, outermost first; none if the view has no gaps.
    axes: tuple[tuple[int, int], ...] = ()


class _Tensor(NamedTuple):
    view: TensorView
    extent: _Extent
    names: dict[str, Role]


def to_weights(path: str, found: Iterable[tuple[str, TensorView, bool]]) -> tuple[Weight, ...]:
    tensors: dict[Any, _Tensor] = {}
    taken: set[str] = set()
    for number, (name, view, in_optimizer) in enumerate(found):
        identity = view._replace(quantization=None)
        if identity not in tensors:
            tensors[identity] = _Tensor(view, _extent(path, name, view), {})
        if name not in tensors[identity].names:
            name = unique_name(f"{name}#{number}", taken) if name in taken else name
            taken.add(name)
            tensors[identity].names[name] = "optimizer" if in_optimizer else roles.role_by_name(name)
    by_storage: dict[Storage, list[_Tensor]] = {}
    for tensor in tensors.values():
        by_storage.setdefault(tensor.view.storage, []).append(tensor)
    sizes = {id(tensor): size for storage, sharing in by_storage.items() for tensor, size in _shares(storage, sharing)}
    return roles.settled([_weight(tensor, sizes[id(tensor)]) for tensor in tensors.values()])


def _extent(path: str, name: str, view: TensorView) -> _Extent:
    if 0 in view.shape:
        return _Extent(0, 0, 0)
    width = types.element_size(view.dtype)
    pairs = zip(view.shape, view.strides, strict=True)
    axes = sorted(((length, stride * width) for length, stride in pairs if length > 1 and stride), key=lambda a: a[1])
    span, overlaps = width, False
    for length, stride in axes:
        overlaps |= stride < span
        span += (length - 1) * stride
    start, size = view.first * width, min(width * math.prod(length for length, _ in axes), span)
    if start + span > view.storage.size:
        needs = f"{name} ({display.tensor(view.dtype, view.shape)}) needs bytes {start:,} to {start + span:,}"
        raise ReadError(path, f"damaged: {needs} of its storage, which has {view.storage.size:,}")
    return _Extent(start, start + span, size, () if size == span or overlaps else tuple(reversed(axes)))


def _shares(storage: Storage, tensors: Sequence[_Tensor]) -> Iterator[tuple[_Tensor, int]]:
    """Yields each tensor with the number of bytes of a shared storage that no earlier tensor has counted.

    Views with gaps are taken not to overlap each other.
    """
    starts: list[int] = []
    ends: list[int] = []
    left = storage.size
    for tensor in sorted(
        tensors, key=lambda stored: (_has_gaps(stored.extent), stored.extent.start, -stored.extent.end)
    ):
        start, end, size, _ = tensor.extent
        run = bisect.bisect_right(starts, start) - 1
        if run >= 0 and end <= ends[run]:
            size = 0
        elif not _has_gaps(tensor.extent) and ends and start <= ends[-1]:
            size, ends[-1] = end - ends[-1], end
        elif not _has_gaps(tensor.extent):
            starts.append(start)
            ends.append(end)
        size = min(size, left)
        left -= size
        yield tensor, size


def _has_gaps(extent: _Extent) -> bool:
    return extent.size < extent.end - extent.start


def _weight(tensor: _Tensor, size: int) -> Weight:
    view = tensor.view
    # A parameter that an optimizer or an average also points to is the model's.
    name, *aliases = sorted(tensor.names, key=lambda name: tensor.names[name] != "model")
    params = size // types.element_size(view.dtype)
    if view.whole_shape is not None and size == tensor.extent.size:
        params = math.prod(view.whole_shape)
    is_sparse = view.whole_shape is not None and view.dtype not in types.PACKED
    values = Values(
        partial(_chunks, view, tensor.extent),
        rest="zeros" if is_sparse else "last",
        in_order=not is_sparse and _is_row_major(view),
        big_endian=view.storage.big_endian,
    )
    shape = view.shape if view.whole_shape is None else view.whole_shape
    role = tensor.names[name]
    return Weight(
        name,
        kind="variable",
        dtype=view.dtype,
        shape=shape,
        params=params,
        bytes=size,
        values=values,
        role=role,
        aliases=tuple(aliases),
        quantization=view.quantization,
    )


def _is_row_major(view: TensorView) -> bool:
    inner = 1
    for length, stride in zip(reversed(view.shape), reversed(view.strides), strict=True):
        if length > 1 and stride < inner:
            return False
        inner += (length - 1) * stride
    return True


def _chunks(view: TensorView, extent: _Extent, chunk_size: int) -> Iterator[bytes]:
    storage, width = view.storage, types.element_size(view.dtype)
    assert storage.chunks is not None
    if not extent.axes:
        yield from storage.chunks(storage.offset + extent.start, extent.size, chunk_size)
        return
    import numpy as np

    # The inner axes that fit in a chunk are read at once, with as many steps of the next one as fit too.
    outer, inner, span = list(extent.axes), [(width, 1)], width
    while len(outer) > 1 and span + (outer[-1][0] - 1) * outer[-1][1] <= chunk_size:
        inner.insert(0, outer.pop())
        span += (inner[0][0] - 1) * inner[0][1]
    length, stride = outer.pop()
    step = max(chunk_size // stride, 1)
    for offsets in itertools.product(*(range(0, count * gap, gap) for count, gap in outer)):
        for first in range(0, length, step):
            count = min(step, length - first)
            start, size = storage.offset + extent.start + sum(offsets) + first * stride, (count - 1) * stride + span
            shape, strides = zip((count, stride), *inner, strict=True)
            yield np.ndarray(shape, np.uint8, b"".join(storage.chunks(start, size, size)), strides=strides).tobytes()
