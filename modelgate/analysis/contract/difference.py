"""One difference between two contracts, with what it does to the old version's callers."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from modelgate.core.results.diff import InterfaceChange

# Worst first. `doubtful` depends on something that the files do not say.
Effect = Literal["breaking", "doubtful", "harmless"]
# The part of the contract that differs. Each has a rule, `KIND-change`.
Kind = Literal["interface", "preprocessing", "function", "tokenizer", "prompt"]


class Difference(NamedTuple):
    # What differs, with its old and its new value.
    change: InterfaceChange
    effect: Effect = "breaking"
    # What the port is called on each side, which is how a pin finds it.
    old_names: tuple[str, ...] = ()
    new_names: tuple[str, ...] = ()
    of_companion: bool = False
    kind: Kind = "interface"
    # What a caller would see, and other lines that go under the finding.
    details: tuple[str, ...] = ()
    # The finding's sentence, where `change` alone would read badly.
    message: str | None = None


def first_difference(old: Sequence[object], new: Sequence[object]) -> int:
    """Returns the first index at which two sequences differ, or at which the shorter one ends."""
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (was, now) in pairs if was != now), min(len(old), len(new)))
