"""How far one weight's real values are from another's, a piece at a time. Import this lazily: it loads NumPy."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from modelgate.analysis.weights.dequantize import dequantizer
from modelgate.analysis.weights.values import Array, stored_chunks
from modelgate.core import dtypes
from modelgate.core.errors import UndecodableError
from modelgate.core.model import Scaling, Values, Weight

# Small enough to stay in the processor's cache.
_PIECE = 2**16
_READ_BYTES = 2**19
_MOST_STACKED_BYTES = 4096
_MOST_AXES, _LONGEST_AXIS = 5, 2**20
# The most that rounding to each moves a value, as a share of it.
_ROUNDING = {"float64": 0.0, "float32": 2**-23, "float16": 2**-10, "bfloat16": 2**-8}


class Real(NamedTuple):
    """A weight together with the scaling that gives its real values."""

    weight: Weight
    scaling: Scaling | None

    def pieces(self, size: int = _PIECE) -> Iterator[Array]:
        """Yields all the elements in row-major order, in pieces of one size. Raises UndecodableError."""
        held: Array = np.empty(0, np.float32)
        for chunk in self._chunks():
            chunk = np.concatenate((held, chunk)) if len(held) else chunk
            whole = len(chunk) - len(chunk) % size
            yield from (chunk[at : at + size] for at in range(0, whole, size))
            held = chunk[whole:]
        if len(held):
            yield held

    def _chunks(self) -> Iterator[Array]:
        weight, seen = self.weight, 0
        if weight.values is None or not weight.values.in_order or weight.dtype.startswith("complex"):
            raise UndecodableError("its values are not real numbers in row-major order")
        decoder = self.scaling and dequantizer(weight, self.scaling)
        # Wide integers and doubles would lose their last digits.
        wide = np.float64 if weight.dtype in ("float64", "int32", "int64", "uint32", "uint64") else np.float32
        for chunk in stored_chunks(weight, _READ_BYTES):
            seen += len(chunk)
            yield from decoder.real(chunk) if decoder else (chunk.astype(wide, copy=False),)
        if seen < math.prod(weight.shape):
            raise UndecodableError("not all of its values are stored")

    @property
    def stackable_form(self) -> tuple[str, int] | None:
        weight, values = self.weight, self.weight.values
        is_plain = values and values.in_order and not (values.big_endian or self.scaling)
        is_small = weight.bytes <= _MOST_STACKED_BYTES and dtypes.BITS.get(weight.dtype, 0) >= 8
        return (weight.dtype, weight.params) if is_plain and is_small else None

    @property
    def scale_count(self) -> int:
        scales = self.scaling.scales if self.scaling else ()
        return scales.params if isinstance(scales, Weight) else len(scales)

    @property
    def step(self) -> float:
        """The root mean square of the weight's scales, or 0 if it has none."""
        if not self.scaling or not self.scale_count:
            return 0.0
        scales = self.scaling.scales
        pieces = Real(scales, None).pieces() if isinstance(scales, Weight) else [np.fromiter(scales, np.float64)]
        squares = sum(float(np.square(piece, dtype=np.float64).sum()) for piece in pieces)
        return math.sqrt(squares / self.scale_count) * self.scaling.factor

    def rounding(self, norm: float, count: int) -> float:
        """Returns the norm of the rounding error to expect from this weight's dtype or quantization."""
        weight = self.weight
        if self.scaling and self.scaling.palette:
            return float(norm * 3 * 2 ** -(self.scaling.packed or (dtypes.BITS[weight.dtype],))[0])
        if self.scaling:
            # Half a step at most; over many elements, a step over the root of 12.
            return self.step * math.sqrt(count) * (0.5 if count < 1000 else 0.33)
        if weight.dtype in dtypes.BLOCKS:
            return float(norm * 3 * 2 ** (-8 * weight.bytes / max(weight.params, 1)))
        return norm * _ROUNDING.get(weight.dtype, 2**-3 if dtypes.is_float(weight.dtype) else 0.0)


class Distance(NamedTuple):
    elements: int
    # Sums of squares.
    old: float
    new: float
    difference: float

    @property
    def relative(self) -> float | None:
        """The norm of the difference over that of the old values.

        None if those are all zero, or either side has NaN.
        """
        if not self.difference:
            return 0.0
        return math.sqrt(self.difference / self.old) if self.old and math.isfinite(self.old + self.difference) else None

    @property
    def cosine(self) -> float:
        return (self.old + self.new - self.difference) / (2 * math.sqrt(self.old * self.new) or math.inf)


def between(pairs: Sequence[tuple[Real, Real]]) -> list[Distance | None]:
    """Returns the distance between each pair's real values, or None where those cannot be decoded.

    Small weights of one form are stacked, since a call to NumPy costs more than the work.
    """
    stacks: dict[Hashable, list[int]] = {}
    for at, (old, new) in enumerate(pairs):
        forms = old.stackable_form, new.stackable_form
        stacks.setdefault(forms if all(forms) else at, []).append(at)
    found: dict[int, Distance] = {}
    pending = list(stacks.values())
    for places in pending:
        try:
            old, new = (_stacked([pairs[at][side] for at in places]) for side in (0, 1))
            found.update(zip(places, _by_row(old, new, len(places)), strict=True))
        except UndecodableError:
            pending += [[at] for at in places] if places[1:] else []
    return list(map(found.get, range(len(pairs))))


def _stacked(reals: Sequence[Real]) -> Real:
    first = reals[0].weight
    if len(reals) == 1:
        return reals[0]
    rows = [b"".join(real.weight.values.read(_READ_BYTES)) for real in reals if real.weight.values]
    if set(map(len, rows)) != {first.bytes}:
        raise UndecodableError("not all of its values are stored")
    values = Values(lambda _: iter([b"".join(rows)]))
    return Real(replace(first, shape=(len(rows), first.params), values=values), None)


def _by_row(old: Real, new: Real, rows: int) -> Iterator[Distance]:
    """Yields the distance between old and new values for each of `rows` weights stacked into one array."""
    elements, sums, size = 0, np.zeros((3, rows)), _PIECE if rows == 1 else math.prod(old.weight.shape)
    with np.errstate(all="ignore"):
        for before, after in itertools.zip_longest(old.pieces(size), new.pieces(size), fillvalue=np.empty(0)):
            if len(before) != len(after):
                raise UndecodableError("they differ in length")
            elements += len(before) // rows
            for total, values in zip(sums, (before, after, after - before), strict=True):
                # BLAS would start threads for so short a product.
                total += np.einsum("ij,ij->i", *[values.reshape(rows, -1)] * 2)
    return map(Distance, itertools.repeat(elements), *sums.tolist())


def rearrangement(old: Real, new: Real) -> Literal["transposed", "rows", "columns", "shuffled"] | None:
    """Returns whether a weight's rows or columns were permuted, or its values shuffled, judged by sums along each axis.

    Returns None if the values are not the same ones.
    """
    shapes = old.weight.shape, new.weight.shape
    packed = any(real.scaling and real.scaling.packed for real in (old, new))
    if packed or not all(0 < len(shape) <= _MOST_AXES and max(shape) <= _LONGEST_AXIS for shape in shapes):
        return None
    before, after = _slice_sums(old), _slice_sums(new)
    in_place = [len(before) == len(after) and _alike(a, b) for a, b in zip(before, after, strict=False)]
    if all(in_place):
        return None
    if len(before) == len(after) and any(all(map(_alike, order, after)) for order in itertools.permutations(before)):
        return "transposed"
    if shapes[0] == shapes[1] and all(_alike(np.sort(a), np.sort(b)) for a, b in zip(before, after, strict=True)):
        return "columns" if in_place[0] else "rows"
    total = float(before[0].sum())
    return "shuffled" if math.isclose(total, float(after[0].sum()), rel_tol=1e-9) and total else None


def _slice_sums(real: Real) -> list[Array]:
    shape, start = real.weight.shape, 0
    sums = [np.zeros(size) for size in shape]
    for piece in real.pieces():
        # Uneven in the sign, so that a negated weight does not look the same.
        marks = np.square(piece, dtype=np.float64) * np.where(piece < 0, 2.0, 1.0)
        for total, places in zip(sums, np.unravel_index(np.arange(start, start + len(piece)), shape), strict=True):
            total += np.bincount(places, marks, len(total))
        start += len(piece)
    return sums


def _alike(left: Array, right: Array) -> bool:
    return left.shape == right.shape and bool(np.allclose(left, right, rtol=1e-6, atol=0))
