"""The row that a release layout adds to the registry."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.model import Model
    from modelgate.sources.tree import Tree


class Version(NamedTuple):
    """A model's place in a folder of numbered versions, of which a server offers the newest."""

    folder: str
    number: int
    # The model's path inside the numbered folder; empty if that folder is the model.
    inner: str = ""


class Manifest(NamedTuple):
    """A server's config that is checked as a model by itself where no model that modelgate reads goes with it."""

    # The file's name, and the `format` that reports give it.
    name: str
    format: str
    # Says whether a file of that name is one, by its first bytes.
    sniff: Callable[[bytes], bool]
    # Given its path, returns the paths of the models whose check covers it.
    models: Callable[[Tree, str], Iterable[str]]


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
    # Given a model's main path, returns its place among numbered versions, if it has one.
    version: Callable[[Tree, str], Version | None] | None = None
    manifest: Manifest | None = None
