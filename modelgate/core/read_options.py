"""What a user can say about how a model is read."""

from typing import NamedTuple


class ReadOptions(NamedTuple):
    tags: tuple[str, ...] | None = None
    signature: str | None = None
    checkpoint: str | None = None
    # The user says that it is not to be read.
    opaque: bool | None = None
