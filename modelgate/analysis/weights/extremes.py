"""Counts of a float weight's NaN, infinite and out-of-range values. Import this lazily: it loads NumPy."""

import math

import numpy as np

from modelgate.analysis.weights.values import Array

# A sign bit, then a magnitude whose bits sort as its value does, with infinity and NaN on top.
SORTS_BY_BITS = frozenset({"float64", "float32", "float16", "bfloat16", "float8_e5m2", "float8_e4m3fn"})


class Extremes:
    """An `Accumulator` that counts one weight's non-finite values, and those beyond a limit."""

    def __init__(self, limit: float = math.inf) -> None:
        self._limit = limit
        self.nan = self.plus_infinity = self.minus_infinity = 0
        # Finite values over the limit, and under its negative.
        self.above = self.below = 0
        # The largest finite magnitude.
        self.peak = 0.0
        # Whether any value is within the limit and not zero.
        self.has_ordinary = False

    def add(self, chunk: Array) -> None:
        self.add_implied(chunk, 1)

    def add_implied(self, element: Array, count: int) -> None:
        values = np.concatenate([element.real, element.imag]) if element.dtype.kind == "c" else element
        peak = _largest_magnitude(values)
        if math.isfinite(peak) and peak <= self._limit:
            self.peak, self.has_ordinary = max(self.peak, peak), self.has_ordinary or peak > 0
        else:
            self._count(values, count)

    def _count(self, stored: Array, times: int) -> None:
        # Widening a signalling NaN raises the invalid flag.
        with np.errstate(invalid="ignore"):
            values = stored.astype(np.float64)
        finite = values[np.isfinite(values)]
        self.nan += times * int(np.count_nonzero(np.isnan(values)))
        self.plus_infinity += times * int(np.count_nonzero(values == math.inf))
        self.minus_infinity += times * int(np.count_nonzero(values == -math.inf))
        above, below = (int(np.count_nonzero(side > self._limit)) for side in (finite, -finite))
        self.above, self.below = self.above + times * above, self.below + times * below
        self.peak = max(self.peak, float(np.abs(finite).max(initial=0)))
        self.has_ordinary = self.has_ordinary or int(np.count_nonzero(finite)) > above + below


def _largest_magnitude(values: Array) -> float:
    """Returns the largest magnitude, or NaN if there is a NaN or only a count can tell.

    It compares the bits as integers, which is many times faster than 16-bit floats.
    """
    if values.dtype.type.__name__ not in SORTS_BY_BITS:
        return math.nan
    size = values.itemsize
    magnitude = 2 ** (8 * size - 1) - 1
    # Read as signed, the largest is the most positive value; read as unsigned, the most negative.
    bits = max(int(values.view(f"{kind}{size}").max()) & magnitude for kind in "iu")
    with np.errstate(invalid="ignore"):
        return float(np.array(bits, f"u{size}").view(values.dtype))
