"""Holds what an exported graph has built in, its vocabulary and its rope base, to its source's settings.

The config beside an export is only a copy, and says nothing of a graph that was exported before the source changed.
"""

import math
from collections.abc import Iterator

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.contract.contract import Contract
from modelgate.analysis.contract.difference import Difference
from modelgate.core import dtypes
from modelgate.core.results.diff import InterfaceChange
from modelgate.core.settings import ROPE_BASE, ROPE_TYPE
from modelgate.sources import content

_FEWEST_FREQUENCIES, _MOST_FREQUENCIES = 4, 256
# The frequencies may be stored in 16 bits.
_TOLERANCE = 0.05
_STALE = "the graph has it built in; export it again"


def differences(source: Contract, export: Analysis) -> Iterator[Difference]:
    stated = source.settings or {}
    if not export.model.graphs:
        return
    size = stated.get("vocab_size") if any(key.startswith("generation.") for key in stated) else None
    widths = [port.shape[-1] for port in metrics.outputs(export) or () if port.name == "logits" and port.shape]
    if size and widths and type(widths[0]) is int and str(widths[0]) != size.value:
        change = InterfaceChange("changed", "setting", "vocab_size", size.value, f"{widths[0]} in the output logits")
        yield Difference(change, kind="function", details=(_STALE,))
    by_meaning = {setting.meaning: (key, setting.value) for key, setting in stated.items()}
    (key, base), (_, scaling) = (by_meaning.get(meaning, ("", "")) for meaning in (ROPE_BASE, ROPE_TYPE))
    # Scaling bends the frequencies, so that no base can be read from them.
    if base.isdecimal() and len(base) < 20 and scaling == '"default"':
        found = list(_rope_bases(export))
        if found and not any(math.isclose(own, int(base), rel_tol=_TOLERANCE) for own in found):
            change = InterfaceChange(
                "changed", "setting", key, base, f"about {float(f'{found[0]:.2g}'):.0f} in the graph"
            )
            yield Difference(change, kind="function", details=(_STALE,))


def _rope_bases(export: Analysis) -> Iterator[float]:
    """Yields the base of each constant that holds rotary frequencies: 1, and then each a fixed share of the last."""
    if content.to_download(export.tree, export.model.files):
        return
    import numpy as np

    from modelgate.analysis.weights.values import stored_chunks

    for weight in export.model.weights:
        is_short_vector = _FEWEST_FREQUENCIES <= weight.params <= _MOST_FREQUENCIES and weight.params in weight.shape
        if not (is_short_vector and weight.values and dtypes.is_float(weight.dtype)):
            continue
        values = np.concatenate([chunk.astype(np.float64) for chunk in stored_chunks(weight)])
        if values[0] == 1 and (values > 0).all() and values[-1] < 1:
            steps = np.diff(np.log(values))
            if np.allclose(steps, steps.mean(), rtol=_TOLERANCE) and -steps.mean() * len(values) < 50:
                yield math.exp(-steps.mean() * len(values))
