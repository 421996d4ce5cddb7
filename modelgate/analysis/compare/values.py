"""What happened to the values of the weights that both versions have. Import this lazily: it loads NumPy."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare import joint_read
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot, StoredWeight
from modelgate.analysis.weights import distance
from modelgate.analysis.weights.distance import Distance, Real
from modelgate.analysis.weights.scales import scalings
from modelgate.core import dtypes, progress
from modelgate.core.errors import UndecodableError
from modelgate.core.model import Scaling

Kind = Literal[
    "same", "rounded", "tuned", "changed", "unrelated", "scaled", "zeroed", "filled", "non-finite",
    "transposed", "rows", "columns", "shuffled", "relaid",
]  # fmt: skip
# Below this relative change, a weight counts as tuned and not as replaced.
_MOST_TUNING = 0.5
_BATCH_BYTES = 2**18


class Move(NamedTuple):
    pair: Pair
    distance: Distance
    kind: Kind
    # Whether training sets it, unlike a shape, an index or a scale.
    is_learned: bool
    # How many times larger or smaller its scales, or it as a scale, became.
    scale_ratio: float = 1.0
    scale_counts: tuple[int, int] = (0, 0)

    @property
    def keeps_values(self) -> bool:
        """Whether the values are the old ones, but for rounding."""
        return self.kind in ("same", "rounded")


def measure(old: Snapshot, new: Snapshot, pairs: Sequence[Pair]) -> Iterator[Move]:
    """Yields, for each pair of an old and a new weight whose bytes differ, how far apart their values are."""
    assert old.origin and new.origin
    sides = [dict(zip(map(id, side.weights), side.sources, strict=True)) for side in (old, new)]
    measured = new.origin.once(joint_read.distances)
    known = old.origin.once(scalings), new.origin.once(scalings)

    def comparable(pairs: Iterable[Pair]) -> Iterator[tuple[Pair, tuple[Real, Real]]]:
        for pair in pairs:
            if pair.old and pair.new and math.prod(pair.old.shape) == math.prod(pair.new.shape) > 0:
                before, after = sides[0][id(pair.old)], sides[1][id(pair.new)]
                first, second = known[0].get(before), known[1].get(after)
                # Scales that are weights of their own are no part of the digest.
                may_differ = pair.change != "unchanged" or (first and not before.quantization)
                if may_differ and not (isinstance(first, str) or isinstance(second, str)):
                    yield pair, (Real(before, first), Real(after, second))

    with progress.track("comparing values", sum(pair.latest.bytes for pair in pairs)) as advance:
        for batch, size in _batches(pairs):
            found = list(comparable(batch))
            unmeasured = [(was, now) for _, (was, now) in found if (was.weight, now.weight) not in measured]
            rest = iter(distance.between(unmeasured))
            for pair, reals in found:
                apart = measured[key] if (key := (reals[0].weight, reals[1].weight)) in measured else next(rest)
                try:
                    yield from [_move(pair, *reals, apart, new.origin)] if apart else ()
                except UndecodableError:
                    continue
            advance(size)


def _batches(pairs: Iterable[Pair]) -> Iterator[tuple[list[Pair], int]]:
    """Yields the pairs in batches, each with its size in bytes."""
    batch, size = [], 0
    for pair in pairs:
        batch.append(pair)
        size += pair.latest.bytes
        if size >= _BATCH_BYTES:
            yield batch, size
            batch, size = [], 0
    yield batch, size


def is_learned(weight: StoredWeight, analysis: Analysis) -> bool:
    holds_reals = weight.part or len(weight.shape) > 1 or dtypes.is_float(weight.dtype) or weight.dtype in dtypes.BLOCKS
    is_parameter = weight.op is None or weight.part or math.prod(weight.shape) > 1
    return bool(holds_reals and is_parameter and weight.role != "optimizer" and not _is_scale(weight, analysis))


def _is_scale(weight: StoredWeight, analysis: Analysis) -> bool:
    return weight.name in analysis.once(_scale_names) or bool(
        weight.op and weight.slot and analysis.dialect.describe_type(weight.op).family == "quantization"
    )


def _scale_names(analysis: Analysis) -> set[str]:
    found = (scaling for scaling in analysis.once(scalings).values() if isinstance(scaling, Scaling))
    return {
        getattr(part, "name", "")
        for scaling in found
        for part in (scaling.scales, scaling.zero_points, scaling.palette)
    }


def _move(pair: Pair, old: Real, new: Real, apart: Distance, analysis: Analysis) -> Move:
    weight, steps, counts = pair.latest, (0.0, 0.0), (0, 0)
    if old.scaling or new.scaling:
        steps, counts = (old.step, new.step), (old.scale_count, new.scale_count)
    if (
        not (is_trained := is_learned(weight, analysis))
        and _is_scale(weight, analysis)
        and dtypes.is_float(weight.dtype)
    ):
        steps = math.sqrt(apart.old), math.sqrt(apart.new)
    ratio = max(steps) / min(steps) if all(steps) and min(steps) > 0 and math.isfinite(sum(steps)) else 1.0
    kind = _kind(old, new, apart, counts)
    # Each operator has its own order of axes for a kernel.
    if kind == "transposed" and pair.old and pair.old.op != weight.op:
        kind = "relaid"
    return Move(pair, apart, kind, is_trained, ratio, counts)


def _kind(old: Real, new: Real, apart: Distance, scale_counts: tuple[int, int]) -> Kind:
    if not math.isfinite(apart.new + apart.old):
        return "changed" if math.isfinite(apart.new) else "non-finite"
    if not apart.difference:
        return "same"
    is_stored_otherwise = old.weight.dtype != new.weight.dtype or scale_counts[0] != scale_counts[1]
    # Calibration moves the scale of a bias, and so its rounding.
    if is_stored_otherwise or (new.weight.dtype in ("int32", "int64") and old.step != new.step):
        explained = sum(side.rounding(math.sqrt(apart.old), apart.elements) for side in (old, new))
        if math.sqrt(apart.difference) <= explained:
            return "rounded"
    if not apart.old or not apart.new:
        return "filled" if apart.new else "zeroed"
    may_be_moved = math.isclose(apart.old, apart.new, rel_tol=1e-5) and (apart.relative or 0) > 0.01
    if may_be_moved and (moved := distance.rearrangement(old, new)):
        return moved
    cosine = abs(apart.cosine)
    if apart.elements > 8 and cosine > 0.9999 and not 0.8 < apart.new / apart.old < 1.25:
        return "scaled"
    if (apart.relative or 0) < _MOST_TUNING:
        return "tuned"
    # Two random vectors of this length can have such a cosine by chance.
    return "unrelated" if cosine < max(0.1, min(3 / math.sqrt(apart.elements), 0.5)) else "changed"
