"""Range, moments and histogram of a stream of values, in one pass. Import this lazily: it loads NumPy.

The range is not known in advance, so bins lie on a grid whose step is a power of two. When the range grows, neighbours
merge without loss: the counts are exact, and do not depend on how the stream was cut.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelgate.core.results.summarize import Histogram

MOST_BINS = 64
# Each step of the work on a block this long stays in the processor's cache.
_BLOCK = 2**16
_FINEST_GRID = -1000
_EXACT_BITS = 52


class Statistics(NamedTuple):
    """The statistics of some values, under the field names that a `Summary` has."""

    count: int  # type: ignore[assignment]
    non_finite: int
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    zeros: float | None = None
    histogram: Histogram | None = None


class Distribution:
    def __init__(self) -> None:
        self._finite = self._non_finite = self._zeros = 0
        self._low, self._high = math.inf, -math.inf
        # The step is 2 ** grid. The moments are kept in steps too, so that no square overflows.
        self._grid = _FINEST_GRID
        self._mean = self._squared_deviations = 0.0
        # The count in each bin, from the one that holds the lowest value to the one that holds the highest.
        self._counts: list[int] = []

    def add(self, values: NDArray[Any], times: int = 1) -> None:
        """Adds values to the distribution, each `times` times."""
        flat = values.reshape(-1)
        with np.errstate(all="ignore"):
            for start in range(0, len(flat) if times else 0, _BLOCK):
                self._add_block(flat[start : start + _BLOCK].astype(np.float64), times)

    def _add_block(self, block: NDArray[np.float64], times: int) -> None:
        low, high = float(block.min()), float(block.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            finite = block[np.isfinite(block)]
            self._non_finite += (len(block) - len(finite)) * times
            if len(finite):
                self._add_block(finite, times)
            return
        if low <= 0 <= high:
            self._zeros += int(np.count_nonzero(block == 0)) * times
        self._widen(low, high)
        # On a coarse grid, a tiny negative value can underflow to 0, which is in the next bin.
        negative = block < 0 if self._grid > 0 > low else None
        block *= 2.0**-self._grid
        first, places = self._bin(self._low), np.floor(block)
        if negative is not None:
            places -= negative & (places == 0)
        places -= first
        counts = np.bincount(places.astype(np.intp), minlength=self._bin(self._high) - first + 1).tolist()
        if self._finite or times > 1:
            counts = [old + new * times for old, new in zip(self._counts, counts, strict=True)]
        self._counts = counts
        # Chan's way to join moments, which a large mean does not cancel out.
        mean = float(block.sum()) / len(block) if low < high else float(block[0])
        block -= mean
        added, shift = len(block) * times, mean - self._mean
        share = added / (self._finite + added)
        self._squared_deviations += float(np.einsum("i,i", block, block)) * times + shift**2 * self._finite * share
        self._mean += shift * share
        self._finite += added

    def _bin(self, value: float) -> int:
        return math.floor(value * 2.0**-self._grid) or -(value < 0)

    def _widen(self, low: float, high: float) -> None:
        old_first = self._bin(self._low) if self._finite else 0
        self._low, self._high = min(self._low, low), max(self._high, high)
        before, largest, half_span = self._grid, max(-self._low, self._high), self._high / 2 - self._low / 2
        if largest:
            self._grid = max(self._grid, math.frexp(largest)[1] - _EXACT_BITS)
        if half_span:
            self._grid = max(self._grid, math.frexp(half_span)[1] - MOST_BINS.bit_length())
        while self._bin(self._high) - self._bin(self._low) >= MOST_BINS:
            self._grid += 1
        doublings, first = self._grid - before, self._bin(self._low)
        merged = [0] * (self._bin(self._high) - first + 1)
        for place, count in enumerate(self._counts, old_first):
            merged[(place >> doublings) - first] += count
        self._counts = merged
        self._mean = math.ldexp(self._mean, -doublings)
        self._squared_deviations = math.ldexp(self._squared_deviations, -2 * doublings)

    def statistics(self) -> Statistics:
        count = self._finite + self._non_finite
        if not self._finite:
            return Statistics(count, self._non_finite, zeros=0.0 if count else None)
        step = 2.0**self._grid
        mean = min(max(self._mean * step, self._low), self._high)
        std = min(math.sqrt(self._squared_deviations / self._finite) * step, max(-self._low, self._high))
        # Adding zero turns -0.0 into 0.0.
        low, high = self._low + 0.0, self._high + 0.0
        return Statistics(
            count,
            non_finite=self._non_finite,
            min=low,
            max=high,
            mean=mean + 0.0,
            std=std,
            zeros=self._zeros / count,
            histogram=self._histogram(),
        )

    def _histogram(self) -> Histogram:
        first, counts, step = self._bin(self._low), list(self._counts), 2.0**self._grid
        inner = [place * step for place in range(first + 1, first + len(counts))]
        if inner and inner[-1] == self._high:
            inner.pop()
            counts[-2:] = [sum(counts[-2:])]
        return Histogram((self._low + 0.0, *inner, self._high + 0.0), tuple(counts))
