"""Reading two versions of a model side by side, so that one read serves the digests, the rules and the distances."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.weights import value_pass, value_scan
from modelgate.core import dtypes
from modelgate.core.model import Weight

if TYPE_CHECKING:
    from modelgate.analysis.weights.distance import Distance

# Smaller weights are measured later, many at a time.
_LEAST_BYTES = 2**16
_HEAD_BYTES = 1024


def read_together(old: Analysis, new: Analysis) -> None:
    """Computes the distance of each large weight from the old one of its name and shape, while both are being hashed.

    This saves a second read. Only weights whose first bytes already differ are measured. Weights are paired later, by
    their digests, and a distance between two that turn out not to be a pair is not used.
    """
    before = {(weight.name, weight.shape): weight for weight in old.model.weights if weight.bytes >= _LEAST_BYTES}
    namesakes = ((before.get((weight.name, weight.shape)), weight) for weight in new.model.weights)
    partners = {weight: other for other, weight in namesakes if other and _start_differently(other, weight)}
    if not partners:
        return
    from modelgate.analysis.weights import distance
    from modelgate.analysis.weights.scales import scalings

    scans = [side.once(value_scan.with_digests) for side in (old, new)]
    known, found = [side.once(scalings) for side in (old, new)], new.once(distances)

    def measure(weight: Weight) -> Iterator[int]:
        pair = partners[weight], weight
        first, second = (own.get(side) for own, side in zip(known, pair, strict=True))
        if not (isinstance(first, str) or isinstance(second, str)):
            reals = distance.Real(scans[0].watched(pair[0]), first), distance.Real(scans[1].watched(weight), second)
            found[pair] = distance.between([reals])[0]
        yield weight.bytes

    use_threads = all(other.values and other.values.is_thread_safe for other in partners.values())
    value_pass.for_each(list(partners), measure, f"comparing {new.model.path}", use_threads=use_threads)


def distances(analysis: Analysis) -> dict[tuple[Weight, Weight], Distance | None]:
    """Returns an empty cache for the distances between old and new weights, which `read_together` fills."""
    return {}


def _start_differently(old: Weight, new: Weight) -> bool:
    return bool(old.values and new.values) and (old.dtype != new.dtype or _head(old) != _head(new))


def _head(weight: Weight) -> bytes:
    assert weight.values is not None
    return next(weight.values.read(dtypes.chunk_size(weight.dtype, _HEAD_BYTES)), b"")
