"""All that the callers and the loaders of a model's old version would notice in the new one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from modelgate.analysis.compare import carried, ports, tensors
from modelgate.analysis.compare.difference import Difference
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot


def differences(
    old: Snapshot, new: Snapshot, pairs: Sequence[Pair], prefixes: tuple[str, str] | None
) -> Iterator[Difference]:
    found = (
        *ports.differences(old, new, pairs),
        *tensors.differences(old, new, pairs, prefixes),
        *carried.differences(old, new),
    )
    for difference in found:
        # Whoever converts a model for another runtime writes new code to call it.
        is_excused = difference.effect == "breaking" and ports.is_conversion(old, new)
        yield (
            difference._replace(effect="doubtful") if is_excused and difference.change.role != "labels" else difference
        )
