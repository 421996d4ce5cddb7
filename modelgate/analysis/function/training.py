"""Tells from a few small kernels whether a model has been trained since its base."""

import math
from collections.abc import Iterator, Sequence

from modelgate.analysis.compare import values
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.compare.values import Move

# What can happen to a weight's values without any training.
KEPT = ("same", "rounded", "relaid")
REARRANGED = ("transposed", "rows", "columns", "shuffled", "scaled")
_MOST_SAMPLED, _LEAST_ELEMENTS = 6, 64


def is_trained(move: Move) -> bool:
    return move.is_learned and move.kind not in KEPT + REARRANGED


def is_retrained(old: Snapshot, new: Snapshot, pairs: Sequence[Pair]) -> bool:
    """Says whether every kernel has been trained."""
    kernels = [pair for pair in _kernels(pairs) if math.prod(pair.latest.shape) >= _LEAST_ELEMENTS]
    if not kernels or any(pair.change == "unchanged" for pair in kernels):
        return False
    return not (old.origin and new.origin) or all(map(is_trained, _sample(old, new, kernels)))


def has_trained_kernels(old: Snapshot, new: Snapshot, pairs: Sequence[Pair]) -> bool:
    """Says whether any kernel has been trained. With a baseline, whose values are not known, any that differs has."""
    changed = [pair for pair in _kernels(pairs) if pair.change != "unchanged"]
    if not (old.origin and new.origin) or any(map(_is_resized, changed)):
        return bool(changed)
    return any(map(is_trained, _sample(old, new, changed)))


def _is_resized(pair: Pair) -> bool:
    return len({math.prod(side.shape) for side in pair if side}) > 1


def _kernels(pairs: Sequence[Pair]) -> list[Pair]:
    return [pair for pair in pairs if pair.old and pair.new and sum(size > 1 for size in pair.new.shape) > 1]


def _sample(old: Snapshot, new: Snapshot, pairs: Sequence[Pair]) -> Iterator[Move]:
    return values.measure(old, new, sorted(pairs, key=lambda pair: pair.latest.bytes)[:_MOST_SAMPLED])
