"""What a user can say about how a model is read."""

from typing import NamedTuple


class ReadOptions(NamedTuple):
    tags: tuple[str, ...] | None = None
    signature: str | None = None
    checkpoint: str | None = None
    # Whether the user said that the model is not to be read.
    opaque: bool | None = None
