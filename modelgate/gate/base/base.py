"""The protocol that a commit, a baseline and another release each implement to serve as the base."""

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

    def models_in(self, folder: str) -> Iterable[str]:
        """Returns the main paths of what may be models under a folder."""

    def gone(self, passed_over: Collection[str]) -> Iterable[str]:
        """Returns the models of the earlier version that were deleted, or whose files are no models now.

        `passed_over` has the files on disk that turned out not to be models.
        """

    def content_key(self, path: str, *, is_old: bool) -> Hashable:
        """Returns a hash of a model's content, by which a deleted model is matched to its renamed copy."""

    def has_same_files(self, old: str, new: str, files: Collection[str] = ()) -> bool:
        """True if a model's files have the same content as in the base.

        `files` are those that reading the model gave. Without them, the files that its name implies are compared.
        """

    def changed_dependencies(self, old: str, settings: Settings) -> list[Dependency]:
        """Returns the changed files among those that a model's check reads, such as its tokenizer or samples."""

    def read(self, old: str, settings: Settings | None, new: Analysis | None, *, fetch: bool) -> Analysis | Snapshot:
        """Returns the old model, or its snapshot where the base lacks the files. Raises ReadError.

        The old model is read with the `settings` of its successor `new`. Both are None for a removed model.
        """
