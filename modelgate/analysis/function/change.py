"""One way in which a model computes something else than its base did, or than its author meant."""

from typing import NamedTuple


class Change(NamedTuple):
    # The output, the layer or the weight where it shows.
    subject: str
    message: str
    details: tuple[str, ...] = ()
    # The files leave room for a harmless reason.
    doubtful: bool = False
    # The other outputs or layers that the same cause changes.
    also: tuple[str, ...] = ()
