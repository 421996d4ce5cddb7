"""This module finds layer names in TFLite's tensor names.

The converter joins with `;` the names of everything that an operator fuses, or shares a constant with.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from modelgate.core.model import Op


# How TensorFlow names the operator that each type comes from. The converter may add a number.
_SOURCES = {
    "DEPTHWISE_CONV_2D": r"(.*/depthwise)\d*",
    "CONV_2D": r"(.*/(?:Conv2D|convolution))\d*",
    "FULLY_CONNECTED": r"(.*/MatMul)\d*",
    "TRANSPOSE_CONV": r"(.*/conv2d_transpose)\d*",
}


def own_name(name: str, op_type: str | None) -> str:
    """Picks the layer's name from a name that the converter joined with `;`. `op_type` is None for a weight."""
    if ";" not in name:
        return name
    parts = [part for part in name.split(";") if part and not part.isdecimal()] or [name]
    # An operator's name also has those of the weights that were folded into it.
    parts = [part for part in parts if op_type is None or "/ReadVariableOp" not in part] or parts
    return next(iter(_sources(name, op_type).values()), parts[-1])


def own_names(ops: Iterable[Op]) -> dict[str, str]:
    """Picks the layer's name for each operator whose `;`-joined name has several parts of its own type.

    Layers that share a zero bias all carry the name of one of them, before or after their own. So an operator's own
    part is the one that the fewest others have, and of those the first.
    """
    candidates = {op.name: found for op in ops if (found := _sources(op.name, op.type))}
    uses = Counter(source for found in candidates.values() for source in found)
    return {name: found[min(found, key=uses.__getitem__)] for name, found in candidates.items() if len(found) > 1}


def _sources(name: str, op_type: str | None) -> dict[str, str]:
    """Returns the parts of a joined name that match the operator's type, keyed by the part without its number."""
    matches = (re.fullmatch(_SOURCES[op_type], part) for part in name.split(";")) if op_type in _SOURCES else ()
    return {match[1]: match[0] for match in matches if match}
