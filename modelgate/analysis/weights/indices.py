"""Finds the buffers of indices that were treated as weights, by a merge or a cast, and no longer hold their indices."""

from collections.abc import Iterator

from modelgate.analysis.analysis import Analysis
from modelgate.core import dtypes
from modelgate.core.description import Mismatch
from modelgate.core.model import Weight
from modelgate.sources import content

_POSITIONS = "position_ids"
_NAMES = (_POSITIONS, "token_type_ids", "relative_position_index")
_MOST_ELEMENTS = 2**20


def stored_as_floats(analysis: Analysis) -> list[Weight]:
    """Returns the buffers of indices in a weights file that have a float type. Reading them must take no download."""
    model = analysis.model
    named = (weight for weight in model.weights if weight.name.endswith(_NAMES)) if not model.graphs else ()
    found = [
        weight
        for weight in named
        if dtypes.is_float(weight.dtype) and weight.values and 0 < weight.params <= _MOST_ELEMENTS
    ]
    return found if found and not content.to_download(analysis.tree, model.files) else []


def mismatches(buffers: list[Weight]) -> Iterator[Mismatch]:
    """Yields the buffers whose values are not the indices. A cast that kept each whole number does no harm."""
    import numpy as np

    from modelgate.analysis.weights.values import stored_chunks

    for weight in buffers:
        values = np.concatenate([chunk.astype(np.float64) for chunk in stored_chunks(weight)])
        is_wrong = values != np.round(values)
        if weight.name.endswith(_POSITIONS):
            # A short float skips whole numbers, so neighbours become equal.
            is_wrong[1:] |= (values[1:] == values[:-1]) & (values[1:] > 0)
        if is_wrong.any():
            first = int(is_wrong.argmax())
            message = (
                f"{weight.name} holds indices, but is {weight.dtype}, and {int(is_wrong.sum()):,} of them are off: "
                f"number {first:,} is {values[first]:.8g}"
            )
            effect = "a loader that casts them gets wrong indices; store them as integers, or leave them out"
            yield Mismatch(weight.name, message, effect)
