"""A quantized weight's real values, a piece at a time. Import this lazily: it loads NumPy."""

import math
from collections.abc import Iterator

import numpy as np

from modelgate.analysis.weights.values import Array, stored_chunks, unpack
from modelgate.core import display, dtypes
from modelgate.core.errors import UndecodableError
from modelgate.core.model import Numbers, Scaling, Weight

_PIECE = 2**16
_LARGEST_PALETTE = 2**22


def _count(numbers: Numbers) -> int:
    return numbers.params if isinstance(numbers, Weight) else len(numbers)


class _Window:
    """A forward-only view of numbers that may be too many to hold at once, such as the scales of blocks."""

    def __init__(self, numbers: Numbers, bits: int = 0) -> None:
        self._chunks = self._read(numbers, bits)
        self._held: Array = np.empty(0)
        self._start = 0

    @staticmethod
    def _read(numbers: Numbers, bits: int) -> Iterator[Array]:
        if not isinstance(numbers, Weight):
            yield np.fromiter(numbers, np.float64)
            return
        for chunk in stored_chunks(numbers, _PIECE):
            yield (unpack(chunk, bits) if bits else chunk).astype(np.float64)

    def take(self, places: Array, keep_from: int) -> Array:
        """Returns the numbers at some indices. No later call may ask for an index before `keep_from`."""
        pieces, end, last = [self._held], self._start + len(self._held), places.max()
        while end <= last:
            piece = next(self._chunks, None)
            if piece is None:
                raise UndecodableError("its scales or zero points are not all stored; export the model again")
            pieces.append(piece)
            end += len(piece)
        held = np.concatenate(pieces) if len(pieces) > 1 else self._held
        found: Array = held[places - self._start]
        self._held, self._start = held[keep_from - self._start :], keep_from
        return found


def dequantizer(weight: Weight, scaling: Scaling) -> "Dequantizer | Palette":
    """Returns the object that turns a weight's stored elements into real values. Raises UndecodableError."""
    return Palette(weight, scaling) if _count(scaling.palette) else Dequantizer(weight, scaling)


class Palette:
    uniform = False

    def __init__(self, weight: Weight, scaling: Scaling) -> None:
        self._bits, self._left = scaling.packed or (0, weight.params)
        view, self._position = scaling.view or (1, self._left), 0
        groups, self._run = view[scaling.axis], max(math.prod(view[scaling.axis + 1 :]), 1)
        entries = 2 ** (self._bits or dtypes.BITS[weight.dtype])
        if _count(scaling.palette) != groups * entries or groups * entries > _LARGEST_PALETTE:
            raise UndecodableError(f"its palette of {_count(scaling.palette):,} values does not fit its indices")
        self._table = _Window(scaling.palette).take(np.arange(groups * entries), 0).reshape(groups, entries)
        self._spare: Array = np.empty(0, np.uint8)

    def real(self, chunk: Array) -> Iterator[Array]:
        for start in range(0, len(chunk), _PIECE):
            indices = self._unpacked(chunk[start : start + _PIECE])[: self._left].astype(np.intp)
            groups = np.arange(self._position, self._position + len(indices)) // self._run % len(self._table)
            self._position, self._left = self._position + len(indices), self._left - len(indices)
            yield self._table[groups, indices]

    def _unpacked(self, piece: Array) -> Array:
        if not self._bits:
            return piece
        # Eight indices fill a whole number of bytes.
        held = np.concatenate((self._spare, piece))
        whole = len(held) if 8 * len(held) >= self._left * self._bits else len(held) - len(held) % self._bits
        self._spare = held[whole:]
        return unpack(held[:whole], self._bits)


class Dequantizer:
    """Applies scales and zero points.

    It indexes along their axis: element = (row * length + index) * inner + offset.
    """

    def __init__(self, weight: Weight, scaling: Scaling) -> None:
        self._scaling, self._position = scaling, 0
        self._bits, self._used = scaling.packed or (0, 0)
        shape, block, count = scaling.view or weight.shape, scaling.block, _count(scaling.scales)
        if self._bits:
            if self._bits not in (2, 4, 8) or weight.dtype != "uint8" or not shape or block <= 0:
                raise UndecodableError(f"its packing of {self._bits} bits is unknown")
            shape = (shape[0], math.prod(shape[1:]) * 8 // self._bits)
        self.uniform = count == 1 and _count(scaling.zero_points) <= 1 and not self._bits
        axis = scaling.axis + len(shape) * (scaling.axis < 0)
        self._length, self._inner = (shape[axis], math.prod(shape[axis + 1 :])) if 0 <= axis < len(shape) else (1, 1)
        self._blocks = -(-self._length // block) if block > 0 else 0
        rows = math.prod(shape[: max(axis, 0)])
        expected = rows * self._blocks * self._inner if self._blocks else self._length
        if not self.uniform and count not in (1, expected):
            raise UndecodableError(f"its {count:,} scales do not fit its shape {display.shape(weight.shape)}")
        stored = [part.values for part in (weight, scaling.scales, scaling.zero_points) if isinstance(part, Weight)]
        if not self.uniform and any(values and not values.in_order for values in stored):
            raise UndecodableError("it is sparse or strided, and has more than one scale")
        zero_points = scaling.zero_points
        zeros_packed = self._bits and isinstance(zero_points, Weight) and zero_points.dtype == "uint8"
        # Packed zero points fill each row up to a whole byte.
        self._zero_padding = -self._blocks % (8 // self._bits) if zeros_packed else 0
        if _count(zero_points) not in (0, 1, expected) and not zeros_packed:
            raise UndecodableError(f"its {_count(zero_points):,} zero points do not fit its {count:,} scales")
        zero_points = zero_points if _count(zero_points) else (2 ** (self._bits - 1) if self._bits else 0,)
        self._scales = _Window(scaling.scales)
        self._zero_points = _Window(zero_points, self._bits if zeros_packed else 0)
        self._offsets = _Window(scaling.offsets) if _count(scaling.offsets) else None
        self._one_scale, self._one_zero_point = count == 1, _count(zero_points) == 1 and not zeros_packed

    def real(self, chunk: Array) -> Iterator[Array]:
        """Yields the real values of the next chunk of stored elements."""
        for start in range(0, len(chunk), _PIECE):
            piece = chunk[start : start + _PIECE]
            with np.errstate(all="ignore"):
                values = self._piece((unpack(piece, self._bits) if self._bits else piece).astype(np.float64))
            yield values

    def _piece(self, values: Array) -> Array:
        start, end = self._position, self._position + len(values)
        self._position = end
        run = self._run(end)
        # The first element of each run of elements that share a scale, and how many of the run are in this piece.
        firsts = np.arange(start // run, (end - 1) // run + 1) * run
        repeats = np.minimum(firsts + run, end) - np.maximum(firsts, start)
        lines, offsets = np.divmod(firsts, self._inner)
        rows, indices = np.divmod(lines, self._length)
        places, keep_from = indices, 0
        if self._blocks:
            places = (rows * self._blocks + indices // self._scaling.block) * self._inner + offsets
            keep_from = int(places[0] - offsets[0])

        def each(window: _Window, single: bool, places: Array) -> Array:
            return window.take(np.zeros(1, int), 0) if single else window.take(places, keep_from).repeat(repeats)

        values -= each(self._zero_points, self._one_zero_point, places + rows * self._zero_padding)
        values *= each(self._scales, self._one_scale, places)
        values *= self._scaling.factor
        if self._offsets:
            values += each(self._offsets, _count(self._scaling.offsets) == 1, places)
        # The last block of a packed row is filled up with elements that are not the weight's.
        return values[np.arange(start, end) % self._length < self._used] if 0 < self._used < self._length else values

    def _run(self, end: int) -> int:
        if self.uniform:
            return end
        if not self._blocks:
            return self._inner
        return math.gcd(self._scaling.block, self._length) if self._inner == 1 else 1
