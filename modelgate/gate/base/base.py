"""What a commit, a baseline and another release each provide as the base."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from modelgate.analysis.analysis import Analysis
    from modelgate.analysis.compare.snapshot import Snapshot
    from modelgate.config.settings import Settings
    from modelgate.core.dependency import Dependency


class Base(Protocol):
    """The earlier versions of the models. `old` is a model's main path in the base, and `new` one on disk."""

    def has(self, old: str) -> bool: ...

    def gone(self, passed_over: Collection[str]) -> Iterable[str]:
        """Returns the base's likely models that are no longer on disk, or are among the files `passed_over`."""

    def content_key(self, path: str, *, is_old: bool) -> Hashable:
        """Returns a key that a model in the base shares with its unchanged copy on disk, to find renames by."""

    def has_same_files(self, old: str, new: str, files: Collection[str] = ()) -> bool:
        """Compares a model's files. Without the `files` that reading it gives, those that its name accounts for."""

    def changed_dependencies(self, old: str, settings: Settings) -> list[Dependency]:
        """Returns the dependencies of the model at `settings.path` that are not as the old version had them."""

    def read(self, old: str, settings: Settings | None, new: Analysis | None, *, fetch: bool) -> Analysis | Snapshot:
        """Returns the old model, or its snapshot where the model itself is not here. Raises ReadError.

        It is read as its successor `new` was, by that one's `settings`. Either is None where there is none.
        """
