"""One difference between two versions of a model, with what it does to the old version's callers."""

from typing import Literal, NamedTuple

from modelgate.core.results.diff import InterfaceChange

# `doubtful` depends on something that the files do not say.
Effect = Literal["breaking", "doubtful", "harmless"]


class Difference(NamedTuple):
    change: InterfaceChange
    effect: Effect = "breaking"
    # What the port is called on each side, which is how a pin finds it.
    old_names: tuple[str, ...] = ()
    new_names: tuple[str, ...] = ()
    of_companion: bool = False
