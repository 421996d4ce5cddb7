"""The one pass over a model's values that the value rules and `advise` share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from modelgate.analysis.analysis import Analysis
from modelgate.core import display, dtypes
from modelgate.core.frozen import NamedTuple, dataclass
from modelgate.core.model import Weight

if TYPE_CHECKING:
    from modelgate.analysis.weights.duplicates import Copies
    from modelgate.analysis.weights.extremes import Extremes

SMALLEST_COPY = 128


class Scan(NamedTuple):
    extremes: Mapping[Weight, Extremes]
    copies: list[Copies]
    # What could not be looked at, with cause and remedy, for the extremes and for the copies.
    unmeasured: Mapping[Weight, str]
    uncompared: Mapping[Weight, str]


@dataclass(frozen=True)
class ScanRequest:
    """Equal for all the rules of one check, so `Analysis.once` runs it once."""

    extremes: bool = False
    limit: float = math.inf
    # None if duplicates are not wanted.
    smallest_copy: int | None = None

    def __call__(self, analysis: Analysis) -> Scan:
        from modelgate.analysis.weights import duplicates, value_pass
        from modelgate.analysis.weights.extremes import Extremes

        weights, smallest = [weight for weight in analysis.model.weights if weight.params], self.smallest_copy
        extremes = {w: Extremes(self.limit) for w in weights if self.extremes and _can_be_extreme(w.dtype)}
        search = duplicates.Search(
            w for w in weights if smallest is not None and w.bytes >= smallest and w.role == "model"
        )
        feeds: dict[Weight, list[value_pass.Accumulator]] = {weight: [] for weight in weights}
        for accumulators in (extremes, search.fingerprints):
            for weight in accumulators:
                feeds[weight].append(accumulators[weight])
        for weight in search.absent:
            # The pass says why there are no values.
            feeds[weight].append(duplicates.Fingerprint(None))
        undecodable = value_pass.scan(feeds, f"reading {display.shorten(analysis.model.path, 40)}")
        return Scan(
            {weight: found for weight, found in extremes.items() if weight not in undecodable},
            search.copies(undecodable),
            {weight: cause for weight, cause in undecodable.items() if weight in extremes},
            {weight: undecodable[weight] for weight in search.absent},
        )


def _can_be_extreme(dtype: str) -> bool:
    """Block-quantized types can too, through their float scales."""
    return dtype != "bool" and not dtypes.is_integer(dtype)
