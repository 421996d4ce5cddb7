"""Statistics of stored weights, through the one pass over values. Import this lazily: it loads NumPy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.weights import value_pass
from modelgate.analysis.weights.dequantize import Dequantizer, Palette, dequantizer
from modelgate.analysis.weights.distribution import Distribution
from modelgate.analysis.weights.kinds import WeightUse, uses_by_weight
from modelgate.analysis.weights.scales import scalings
from modelgate.analysis.weights.values import Array
from modelgate.core import display, dtypes
from modelgate.core.errors import UndecodableError
from modelgate.core.model import Scaling, Weight
from modelgate.core.results.summarize import Summary, Unobserved


class WeightSummaries(NamedTuple):
    summaries: tuple[Summary, ...]
    unobserved: tuple[Unobserved, ...]
    notes: tuple[str, ...]


class _RealValues:
    """An accumulator that dequantizes a weight's elements, and adds them to a distribution."""

    def __init__(self, weight: Weight, scaling: Scaling | str | None) -> None:
        self._weight, self._left = weight, weight.params
        self._distribution = Distribution()
        self._dequantizer: Dequantizer | Palette | None = None
        # Why the figures are not of the real values.
        self.caveat = scaling if isinstance(scaling, str) else None
        if isinstance(scaling, Scaling):
            try:
                self._dequantizer = dequantizer(weight, scaling)
            except UndecodableError as error:
                self.caveat = str(error)
        # GGUF's block types are decoded with their scales.
        self._dequantized = self._dequantizer is not None or weight.dtype not in dtypes.BITS

    def add(self, chunk: Array, times: int = 1) -> None:
        chunk = np.abs(chunk) if chunk.dtype.kind == "c" else chunk
        for values in self._dequantizer.real(chunk) if self._dequantizer else (chunk,):
            self._distribution.add(values, times)
        self._left -= len(chunk) * times
        if self._left <= 0:
            # The pass keeps every accumulator, and the scales of them all would add up.
            self._dequantizer = None

    def add_implied(self, element: Array, count: int) -> None:
        if self._dequantizer and not self._dequantizer.uniform:
            raise UndecodableError("only some of its elements are stored, and it has many scales; export it dense")
        self.add(element, count)

    def summary(self, use: WeightUse) -> Summary:
        weight, statistics = self._weight, self._distribution.statistics()
        scalar = not weight.shape
        return Summary(
            name=weight.name,
            kind=use.kind,
            op=use.op,
            dtype=weight.dtype,
            shape=weight.shape,
            **(statistics._replace(histogram=None) if scalar else statistics)._asdict(),
            value=statistics.min if scalar else None,
            dequantized=self._dequantized,
        )


def summarize_weights(analysis: Analysis, weights: Sequence[Weight]) -> WeightSummaries:
    scaled, uses = scalings(analysis), analysis.once(uses_by_weight)
    seen = {weight: _RealValues(weight, scaled.get(weight)) for weight in weights}
    undecodable = value_pass.accumulate(seen, f"reading {analysis.model.path}")
    decoded = {weight: own for weight, own in seen.items() if weight not in undecodable}
    caveats: dict[str, list[str]] = {}
    for weight, own in decoded.items():
        if own.caveat:
            caveats.setdefault(f"shown as stored, because {own.caveat}", []).append(weight.name)
        elif weight.dtype.startswith("complex"):
            caveats.setdefault("complex, and shown by magnitude", []).append(weight.name)
    return WeightSummaries(
        tuple(own.summary(uses[weight]) for weight, own in decoded.items()),
        tuple(Unobserved(weight.name, reason) for weight, reason in undecodable.items()),
        tuple(f"{display.listing(names)}: {caveat}" for caveat, names in caveats.items()),
    )
