"""What a commit and a baseline have in common."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from typing import Protocol

from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.config.settings import Settings
from modelgate.core.model import Model
from modelgate.formats import artifacts
from modelgate.sources import content
from modelgate.sources.tree import Tree


class Source(Protocol):
    """`old` is a model's main path in the base, and `new` one on disk."""

    def has(self, old: str) -> bool: ...

    def gone(self, passed_over: Collection[str]) -> Iterable[str]:
        """What may be models that are there no more. `passed_over` are files that are now something else."""

    def content_key(self, old: str) -> Hashable:
        """For finding a model that was moved."""

    def content_key_on_disk(self, new: str) -> Hashable: ...

    def looks_same(self, old: str, new: str) -> bool:
        """Without reading the model, so by the files that its name accounts for."""

    def is_same(self, old: str, model: Model) -> bool: ...

    def outline(self, old: str, fetch: bool, measure: bool = False) -> Snapshot:
        """Sizes and structure at least, and with `measure` every metric. Raises ReadError."""

    def snapshot(self, old: str, model: Model, settings: Settings, digests: bool) -> Snapshot:
        """Read in the way that `model` was. Raises ReadError."""


class Sources(list[Source]):
    """The first that has a model answers for it."""

    def having(self, old: str) -> Source | None:
        return next((source for source in self if source.has(old)), None)

    def gone(self, passed_over: Collection[str] = ()) -> dict[str, Source]:
        return {old: source for source in reversed(self) for old in source.gone(passed_over)}


def named_size(tree: Tree, main: str) -> int:
    return sum(content.size(tree.stored(path)) for path in artifacts.at(tree, main).members)
