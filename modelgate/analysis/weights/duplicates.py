"""Finding weights that hold the same values. Import this lazily: it loads NumPy."""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from modelgate.analysis.weights.values import CHUNK_BYTES, Array
from modelgate.core import dtypes
from modelgate.core.model import Weight

_HEAD_BYTES = 64
# Bounds the memory of a transpose's fingerprint.
_LONGEST_SIDE = 2**20


class Copies(NamedTuple):
    # In stored order.
    weights: list[Weight]
    transposed: bool


class Fingerprint:
    """An `Accumulator` whose digest is equal for equal weights, and whose sums also reveal a transposed matrix."""

    def __init__(self, matrix_shape: tuple[int, ...] | None) -> None:
        self._hash = hashlib.sha256()
        self._first = b""
        self.is_uniform = True
        self.matrix = _MatrixSums(matrix_shape) if matrix_shape else None

    def add(self, chunk: Array) -> None:
        content = self._note(chunk)
        if self.matrix:
            self.matrix.add(content.view(f"u{chunk.itemsize}"))

    def add_implied(self, element: Array, count: int) -> None:
        self._note(element)
        self.matrix = None

    def _note(self, chunk: Array) -> Array:
        content = np.ascontiguousarray(chunk).view(np.uint8)
        self._hash.update(content.data)
        if self.is_uniform:
            self._first = self._first or chunk[:1].tobytes()
            self.is_uniform = content.tobytes() == self._first * len(chunk)
        return content

    def digest(self) -> bytes:
        return self._hash.digest()


class _MatrixSums:
    """Sums that reveal a transposed matrix W: a'Wb and b'Wa over its bits for fixed random a and b, which swap."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._row = shape, 0
        self._unfinished: Array | None = None
        self._factors: Array | None = None
        self.sums = np.zeros(2, np.uint64)

    def add(self, bits: Array) -> None:
        height, width = self._shape
        if self._factors is None:
            stream = hashlib.shake_128().digest(16 * max(self._shape))
            self._factors = np.frombuffer(stream, np.uint64).reshape(-1, 2) | np.uint64(1)
        bits = bits if self._unfinished is None else np.concatenate([self._unfinished, bits])
        count = len(bits) // width
        rows, self._unfinished = bits[: count * width].reshape(count, width), bits[count * width :].copy()
        by_row = rows.astype(np.uint64) @ self._factors[:width]
        self.sums += (by_row * self._factors[self._row : self._row + count, ::-1]).sum(axis=0)
        self._row += count
        if self._row == height:
            self._factors = None


class Search:
    """A search for duplicate weights. It hashes only those that agree in size and in their first bytes."""

    def __init__(self, weights: Iterable[Weight]) -> None:
        alike = [weight for group in _collisions(weights, _size) for weight in group]
        self._heads = {weight: _head(weight) for weight in alike if weight.values}
        # The weights that have another's size, but no values to compare.
        self.absent = [weight for weight in alike if not weight.values]
        equal = {w for group in _collisions(self._heads, lambda w: (_size(w), self._heads[w])) for w in group}
        mirrored: set[Weight] = set()
        for group in _collisions(filter(_is_matrix, self._heads), self._corner):
            shapes = {weight.shape for weight in group}
            mirrored.update(weight for weight in group if weight.shape[::-1] in shapes)
        self._mirrored = mirrored
        self.fingerprints = {
            weight: Fingerprint(None) for weight in self._heads if weight in equal or weight in mirrored
        }

    def start(self, weight: Weight) -> Fingerprint | None:
        """Returns a new fingerprint to feed with the weight's values, or None if the weight can have no copy."""
        if weight in self.fingerprints:
            self.fingerprints[weight] = Fingerprint(weight.shape if weight in self._mirrored else None)
        return self.fingerprints.get(weight)

    def _corner(self, weight: Weight) -> Hashable:
        return _size(weight), self._heads[weight][: dtypes.byte_size(weight.dtype, 1)]

    def copies(self, undecodable: Mapping[Weight, str]) -> list[Copies]:
        """Returns the groups of equal weights, once all are fingerprinted. Those that repeat one value are left out."""
        for weight, fingerprint in self.fingerprints.items():
            # Packed blocks need no decoding to be compared.
            if weight in undecodable and weight.values:
                for chunk in weight.values.read(CHUNK_BYTES):
                    fingerprint.add(np.frombuffer(chunk, np.uint8))
        groups: dict[Hashable, Copies] = {}
        # The group that a matrix with these sums is the transpose of.
        mirrors: dict[Hashable, Hashable] = {}
        for weight, fingerprint in self.fingerprints.items():
            if fingerprint.is_uniform:
                continue
            key: Hashable = (_size(weight), fingerprint.digest())
            if fingerprint.matrix and key not in groups:
                sums = tuple(fingerprint.matrix.sums.tolist())
                if (original := mirrors.get((weight.dtype, weight.shape, sums))) is not None:
                    key, groups[original] = original, groups[original]._replace(transposed=True)
                else:
                    mirrors[weight.dtype, weight.shape[::-1], sums[::-1]] = key
            groups.setdefault(key, Copies([], False)).weights.append(weight)
        return [group for group in groups.values() if len(group.weights) > 1]


def _collisions(weights: Iterable[Weight], key: Callable[[Weight], Hashable]) -> list[list[Weight]]:
    groups: dict[Hashable, list[Weight]] = {}
    for weight in weights:
        groups.setdefault(key(weight), []).append(weight)
    return [group for group in groups.values() if len(group) > 1]


def _size(weight: Weight) -> Hashable:
    return weight.dtype, weight.params, weight.bytes


def _is_matrix(weight: Weight) -> bool:
    in_order = weight.values is not None and weight.values.in_order
    fits = len(weight.shape) == 2 and min(weight.shape) > 1 and max(weight.shape) <= _LONGEST_SIDE
    return in_order and fits and dtypes.BITS.get(weight.dtype) in (8, 16, 32)


def _head(weight: Weight) -> bytes:
    head = b""
    if weight.values:
        for chunk in weight.values.read(4096):
            head += chunk[:_HEAD_BYTES]
            if len(head) >= _HEAD_BYTES:
                break
    return head[:_HEAD_BYTES]
