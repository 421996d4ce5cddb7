"""The row that a release layout adds to the registry."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.model import Model
    from modelgate.sources.tree import Tree


class Release(NamedTuple):
    """A way to lay files out around a model. It must be cheap to import: `describe` loads the parsers."""

    # Given a model's main path, returns the paths of its companions. They need not exist.
    companions: Callable[[Tree, str], Iterable[str]]
    # The inverse: given any file, present or deleted, returns the paths of the models that it may be a companion of.
    models: Callable[[Tree, str], Iterable[str]]
    # Given the companions that exist, returns what they add to the model's contract, and where they contradict it.
    # Without this function, a companion is compared by its digest alone.
    describe: Callable[[Tree, Sequence[str], Model], Description] | None = None
    # Given the path of a removed model, says whether its loader now takes another file of the release by itself.
    is_superseded: Callable[[Tree, str], bool] | None = None
