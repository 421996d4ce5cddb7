"""How to read a model, from what a user gave."""

import os
from collections.abc import Iterable

from modelgate.core.options import amounts
from modelgate.core.read_options import ReadOptions
from modelgate.sources import paths


def read_options(
    tags: str | Iterable[str] | None, signature: str | None, checkpoint: str | os.PathLike[str] | None
) -> ReadOptions:
    return ReadOptions(
        None if tags is None else amounts.comma_list(tags if isinstance(tags, str) else ",".join(tags)),
        signature,
        None if checkpoint is None else paths.given(checkpoint),
    )
