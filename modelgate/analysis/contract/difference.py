"""One difference between two contracts, with what it does to the old version's callers."""

from typing import Literal, NamedTuple

from modelgate.core.results.diff import InterfaceChange

# Worst first. `doubtful` depends on something that the files do not say.
Effect = Literal["breaking", "doubtful", "harmless"]
# The part of the contract that differs. Each has a rule, `KIND-change`.
Kind = Literal["interface", "preprocessing", "function"]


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
