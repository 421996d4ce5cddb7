"""Says whether a weights file's new version has the base's weights, in whatever precision."""

import re
from collections.abc import Sequence

from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.contract.tensors import is_buffer

_IN_A_LAYER = re.compile(r"\.[0-9]+\.")
# Rounding shows in any of them, so a few are enough.
_MOST_MEASURED = 16


def are_same(old: Snapshot, new: Snapshot, pairs: Sequence[Pair]) -> bool:
    """True if no learned weight was trained, resized, or added or removed with its layer. False if that is not known.

    A re-save may drop a buffer, a tied copy or an unused head, and has the same weights all the same.
    """
    retyped = []
    for pair in (pair for pair in pairs if pair.latest.role == "model" and not is_buffer(pair.latest)):
        if not (pair.old and pair.new):
            if _IN_A_LAYER.search(pair.latest.name):
                return False
        elif not (pair.old.digest and pair.new.digest) or pair.change in ("revalued", "resized"):
            return False
        elif pair.change == "retyped":
            retyped.append(pair)
    if not retyped:
        return True
    if not (old.origin and new.origin):
        return False
    from modelgate.analysis.compare import values

    spread = retyped[:: -(-len(retyped) // _MOST_MEASURED)]
    moves = list(values.measure(old, new, spread))
    return bool(moves) and all(move.keeps_values for move in moves)
