"""What a commit and a baseline have in common."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

from modelgate.analysis.analysis import Analysis
from modelgate.config.settings import Settings
from modelgate.core.model import Model
from modelgate.core.results.diff import Side

if TYPE_CHECKING:
    from modelgate.analysis.compare.snapshot import Snapshot


class Source(Protocol):
    """`old` is a model's main path in the base, and `new` one on disk."""

    def has(self, old: str) -> bool: ...

    def gone(self, passed_over: Collection[str]) -> Iterable[str]:
        """Returns what may be models that are gone. `passed_over` are files that are now something else."""

    def content_key(self, old: str) -> Hashable:
        """Returns what a moved model is found by."""

    def content_key_on_disk(self, new: str) -> Hashable: ...

    def looks_same(self, old: str, new: str) -> bool:
        """Compares the files that its name accounts for, without reading the model."""

    def is_same(self, old: str, model: Model) -> bool: ...

    def has_same_companions(self, old: str, analysis: Analysis) -> bool: ...

    def outline(self, old: str, fetch: bool, measure: bool = False) -> Snapshot:
        """Returns sizes and structure at least, and with `measure` every metric. Raises ReadError."""

    def figures(self, old: str, settings: Settings, names: Sequence[str]) -> Side:
        """Leaves out those that it does not hold as they are measured now. Raises ReadError."""

    def to_download(self, old: str) -> int:
        """Returns the bytes that its values would have to be brought from a URL."""

    def read(self, old: str, settings: Settings) -> Analysis:
        """Raises ReadError if it has only a snapshot."""

    def snapshot(self, old: str, new: Analysis, settings: Settings, digests: bool) -> Snapshot:
        """Reads it in the way that `model` was. Raises ReadError."""


class Sources(list[Source]):
    """The first that has a model answers for it."""

    def having(self, old: str) -> Source | None:
        return next((source for source in self if source.has(old)), None)

    def gone(self, passed_over: Collection[str] = ()) -> dict[str, Source]:
        return {old: source for source in reversed(self) for old in source.gone(passed_over)}
