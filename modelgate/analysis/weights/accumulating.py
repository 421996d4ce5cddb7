"""Decoding a weight's chunks for whatever adds up its values. Import this lazily: it loads NumPy."""

from collections.abc import Sequence
from typing import Protocol

from modelgate.analysis.weights.values import Array, Decoder, load
from modelgate.core.model import TensorAttribute, Values, Weight


class Accumulator(Protocol):
    """Something that adds up every element of one weight. Arrays are flat, read-only, never empty, and as stored."""

    def add(self, chunk: Array) -> None:
        """Adds the next chunk of a weight's stored elements to the running result."""

    def add_implied(self, element: Array, count: int) -> None:
        """Adds `count` copies of one element, which the file implies after the stored ones. `count` can be huge."""


class Feeder:
    """Hands one weight's elements to its accumulators. Every method raises UndecodableError."""

    def __init__(self, weight: Weight, accumulators: Sequence[Accumulator]) -> None:
        self._decoder, self._dtype, self._accumulators = Decoder(weight), weight.dtype, accumulators
        self._left = weight.params
        self._last: Array | None = None

    def add(self, stored: bytes) -> None:
        if len(chunk := self._decoder.decode(stored)):
            for accumulator in self._accumulators:
                accumulator.add(chunk)
            self._left, self._last = self._left - len(chunk), chunk[-1:]

    def finish(self) -> None:
        """Feeds the accumulators the trailing elements that the file implies and does not store."""
        if self._left > 0:
            repeated = self._last if self._decoder.values.rest == "last" else None
            element = _zero(self._dtype) if repeated is None else repeated
            for accumulator in self._accumulators:
                accumulator.add_implied(element, self._left)


def _zero(dtype: str) -> Array:
    nothing_stored = Values(lambda size: iter(()))
    return load(TensorAttribute(dtype, (1,), nothing_stored))
