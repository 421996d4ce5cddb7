"""This module previews the first few values of a weight."""

import math

from modelgate.core import dtypes
from modelgate.core.model import TensorAttribute, Weight

SHOWN = 8
Value = int | float | str


def first_values(weight: Weight | TensorAttribute) -> tuple[Value, ...] | None:
    """Returns a weight's first few values, or None if they cannot be decoded or are not stored in order."""
    from modelgate.analysis.weights.values import stored_chunks
    from modelgate.core.errors import UndecodableError

    if weight.values is None or not weight.values.in_order:
        return None
    wanted = min(math.prod(weight.shape), SHOWN)
    found: list[Value] = []
    try:
        for chunk in stored_chunks(weight, 4096):
            found += [_plain(value, weight.dtype) for value in chunk[: wanted - len(found)].tolist()]
            if len(found) == wanted:
                break
    except UndecodableError:
        return None
    rest = found[-1] if found and weight.values.rest == "last" else 0
    return (*found, *[rest] * (wanted - len(found)))


def _plain(value: complex, dtype: str) -> Value:
    if isinstance(value, complex):
        return str(value)
    if dtype == "bool" or dtypes.is_integer(dtype):
        return int(value)
    # JSON has no NaN or infinity.
    return float(value) if math.isfinite(value) else str(float(value))
