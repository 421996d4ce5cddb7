"""One of the two versions of a model that are compared: its flow, and access to its stored values."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.graph import wiring
from modelgate.analysis.weights.distance import Real
from modelgate.analysis.weights.scales import scalings
from modelgate.analysis.weights.values import Array, load
from modelgate.core.errors import UndecodableError
from modelgate.core.flow import Flow, Stored
from modelgate.core.model import Scaling, Weight

# How many channels are followed: a multiple of 2, 3 and 4, so that an image's colours repeat evenly.
LANES = 12
_LONGEST_LOADED = 2**16


class Version:
    def __init__(self, snapshot: Snapshot, flow: Flow) -> None:
        self.snapshot, self.nodes, self.outputs, self.stored = snapshot, flow.nodes, flow.outputs, flow.stored
        self._scalings: Mapping[Weight, Scaling | str] = snapshot.origin.once(scalings) if snapshot.origin else {}
        self._digests = {source: own.digest for source, own in zip(snapshot.sources, snapshot.weights, strict=False)}
        self._numbers: dict[int, tuple[float, ...]] = {}

    @cached_property
    def layers(self) -> list[int]:
        return [at for at, node in enumerate(self.nodes) if node.kind in ("layer", "block")]

    @cached_property
    def _readers(self) -> Mapping[int, list[int]]:
        found: dict[int, list[int]] = {}
        for at, node in enumerate(self.nodes):
            for source in node.inputs:
                found.setdefault(source, []).append(at)
        return found

    def chain(self, at: int) -> Iterator[int]:
        """Yields the nodes that follow one, for as long as each has a single reader."""
        while len(readers := self._readers.get(at, [])) == 1:
            yield (at := readers[0])

    def count_after(self, at: int, kinds: tuple[str, ...]) -> int:
        """Returns how many of the nodes that depend on one are of some kinds."""
        return sum(self.nodes[own].kind in kinds for own in wiring.reach([at], lambda own: self._readers.get(own, ())))

    def digest(self, at: int) -> str | None:
        """Returns a text that is equal for two constants or kernels only if operators read the same values in them."""
        if (stored := self.stored.get(at)) is None:
            return self.nodes[at].digest
        if (digest := self._digests.get(stored.weight)) is None:
            return None
        if isinstance(scaling := self._scalings.get(stored.weight), Scaling):
            digest += "".join(self._digests.get(part) or "" for part in scaling.numbers if isinstance(part, Weight))
        if own := stored.quantization:
            digest += f" {list(own.scales[:1])} {list(own.zero_points[:1])}"
        if self.nodes[at].kind == "constant":
            return digest
        return f"{digest} {stored.shape} {stored.transposes}" if stored.transposes else f"{digest} {stored.shape}"

    def numbers(self, at: int) -> tuple[float, ...]:
        """Returns the first values of a constant, or none if they cannot be read."""
        if at not in self.stored:
            return self.nodes[at].numbers
        if at not in self._numbers:
            try:
                real = self.real(self.stored[at])
                # TensorFlow leaves out values that repeat, which only loading the whole vector fills in.
                is_plain = (
                    real.scaling is None
                    and real.weight.params <= _LONGEST_LOADED
                    and "complex" not in real.weight.dtype
                )
                first = (
                    load(real.weight).ravel()[:LANES].astype(float)
                    if is_plain
                    else next(real.pieces(LANES), np.empty(0))
                )
            except UndecodableError:
                first = np.empty(0)
            self._numbers[at] = tuple(first.tolist())
        return self._numbers[at]

    def real(self, stored: Stored) -> Real:
        """Returns a weight with its scales. Raises UndecodableError if those are not known."""
        if isinstance(scaling := self._scalings.get(stored.weight), str):
            raise UndecodableError(scaling)
        return Real(stored.weight, self._own_scaling(stored) or scaling)

    @staticmethod
    def _own_scaling(stored: Stored) -> Scaling | None:
        own = stored.quantization
        return (
            Scaling(own.scales, own.zero_points, own.axis * (len(stored.weight.shape) > 1))
            if own and own.scales
            else None
        )

    def corner(self, stored: Stored, sizes: tuple[int, ...]) -> Array:
        """Returns the first indices along each axis of a weight, and reads no further. Raises UndecodableError."""
        sizes = tuple(map(min, sizes, stored.shape))
        places = np.ravel_multi_index(tuple(np.indices(sizes)), stored.shape).ravel()
        for shape, order in reversed(stored.transposes):
            if math.prod(shape) != math.prod(stored.shape):
                raise UndecodableError("it is not stored in the shape in which it is used")
            indices = np.unravel_index(places, [shape[axis] for axis in order])
            places = np.ravel_multi_index([indices[order.index(axis)] for axis in range(len(order))], shape)
        found, start, last = np.empty(len(places)), 0, places.max()
        for piece in self.real(stored).pieces():
            inside = (places >= start) & (places < start + len(piece))
            found[inside] = piece[places[inside] - start]
            if (start := start + len(piece)) > last:
                return found.reshape(sizes)
        raise UndecodableError("not all of its values are stored")
