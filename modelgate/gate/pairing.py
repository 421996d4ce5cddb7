"""Stage 2: each model's version in the base. These classes stand for no base; `history/` has the real ones."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from modelgate.analysis.analysis import Analysis
from modelgate.config.settings import Settings
from modelgate.core.errors import ReadError
from modelgate.core.model import Model
from modelgate.core.results.check import Change, LimitChange
from modelgate.core.results.diff import Side

if TYPE_CHECKING:
    from modelgate.analysis.compare.comparison import Comparison

NO_BASE = "no base"
# Under `--fetch`, values that no config asks for are downloaded up to this size.
WORTH_A_DOWNLOAD = 64 * 2**20


class Relation(NamedTuple):
    """How a model relates to its version in the base."""

    change: Change | None
    base: Side | None = None
    comparison: Comparison | None = None
    # Why the base rules are skipped. None with a comparison, and where the content is the same.
    no_base: str | None = None
    note: str | None = None
    # The change saved the baseline again, with this content.
    is_accepted: bool = False
    # Whether the model's own files are the base's, whatever its companions are.
    has_same_files: bool = False


class OldModel:
    """The old side of a pair. Nothing of it is read until it is asked for."""

    def __init__(self, path: str) -> None:
        self.path = path

    def relate(self, analysis: Analysis, settings: Settings) -> Relation:
        return Relation(None, no_base=NO_BASE)

    def read(self, settings: Settings) -> Analysis:
        """Returns the model itself, as to run it. Raises ReadError if there is none, or only a snapshot."""
        raise ReadError(self.path, "there is no earlier version to read", "Compare with a commit: `--base REV`.")

    def figures(self, settings: Settings, names: Sequence[str]) -> Side:
        """Returns these metrics, without those that a baseline lacks. Raises ReadError."""
        return Side(self.path)

    def has_content(self, model: Model) -> bool:
        return False

    def change_if_unreadable(self) -> Change | None:
        return None

    def is_changed(self) -> bool:
        """Says, without reading it, whether the base has other content, or a commit has none."""
        return False

    def is_same_pointer(self, settings: Settings) -> bool:
        """Says whether a check of a pointer could not come out otherwise than in the base."""
        return False


class Removed(NamedTuple):
    side: Side
    was_readable: bool
    # The change saved the baseline again, without it.
    is_accepted: bool = False


class Base:
    def changed_under(self, path: str) -> list[str]:
        """Returns the files at or under a path that git says are changed, though they may not be on disk."""
        return []

    def warnings(self, models: Collection[str]) -> Iterator[str]:
        """Yields what is amiss with the base as a whole, given the models that were checked."""
        return iter(())

    def pair(self, paths: Collection[str]) -> Mapping[str, OldModel]:
        return {path: OldModel(path) for path in paths}

    def versions(self, paths: Collection[str], covers: Callable[[str], bool]) -> Mapping[str, OldModel] | None:
        """Returns the base's models at these paths, and those that are gone and covered. None without a base."""
        return None

    def has_same(self, files: Collection[str]) -> bool:
        return False

    def accepts(self, path: str) -> bool:
        """Says whether the change saved the baseline again, with this model as it is."""
        return False

    def removed(self, present: Collection[str], passed_over: Collection[str]) -> Iterator[Removed]:
        """Yields each model in reach of this run that is gone."""
        return iter(())

    def loosened(self, old_paths: Mapping[str, str], removed: Collection[str]) -> tuple[list[LimitChange], list[str]]:
        """Returns what the change loosened for these models, and notes on it."""
        return [], []

    def release(self) -> None:
        """Makes room between two models."""

    def close(self) -> None:
        pass
