"""A commit or a baseline as the base: which old model each one is, and which are gone."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, partial

from modelgate.core.errors import ConfigError, NotAModelError, ReadError
from modelgate.core.results.check import LimitChange
from modelgate.core.results.diff import Side
from modelgate.formats import artifacts
from modelgate.gate.evaluation import analyse
from modelgate.gate.history import loosening, moves
from modelgate.gate.history.commit import CommitBase
from modelgate.gate.history.old_models import Absent, Stored
from modelgate.gate.history.source import Sources
from modelgate.gate.pairing import Base, OldModel
from modelgate.gate.request import Request
from modelgate.gate.selection import Selection
from modelgate.sources import git
from modelgate.sources.paths import relative
from modelgate.sources.revision import GitTree


class History(Base):
    """A baseline answers for the models that it holds, and the commit for the others and for the config."""

    def __init__(self, selection: Selection, request: Request, commit: str | None) -> None:
        self._selection, self._request, self._sources = selection, request, Sources()
        if request.baseline:
            from modelgate.gate.history.baseline import BaselineBase

            self._sources.append(BaselineBase(request.baseline, selection.tree))
        self._commit = CommitBase(GitTree(commit, git.root() or "."), selection, request) if commit else None
        self._sources += [self._commit] if self._commit else []

    @cached_property
    def _renamed(self) -> Mapping[str, str]:
        read = partial(analyse, self._selection, request=self._request)
        return moves.find(self._selection, self._sources, self._commit, read, self._request.fetch)

    def pair(self, paths: Collection[str]) -> Mapping[str, OldModel]:
        pairs: dict[str, OldModel] = {}
        for path in paths:
            source = self._sources.having(old := self._renamed.get(path, path))
            if source:
                pairs[path] = Stored(old, path, source, self._commit, self._request.policy)
            else:
                pairs[path] = Absent(path, None if self._request.baseline else self._commit, self._request.policy)
        return pairs

    def removed(self, present: Collection[str], passed_over: Collection[str]) -> Iterator[tuple[Side, bool]]:
        kept = {*present, *(old for new, old in self._renamed.items() if new in present)}
        gone = {old: source for old, source in self._sources.gone(passed_over).items() if old not in kept}
        tree = self._commit and self._commit.tree
        deleted = {artifacts.locate(tree, path).path for path in self._selection.deleted} if tree else set()
        for old, source in sorted(gone.items()):
            # `weights.bin` behind a pointer looks like a model of its own.
            if (old in passed_over or self._in_reach(old, deleted)) and not (
                tree and any(artifacts.data_owners(tree, [old]))
            ):
                try:
                    yield source.outline(old, fetch=False, measure=self._request.policy.measures_changes).side(), True
                except ReadError as error:
                    if not isinstance(error, NotAModelError):
                        yield Side(old), False
                self.release()

    def loosened(self, old_paths: Mapping[str, str], removed: Collection[str]) -> tuple[list[LimitChange], list[str]]:
        if self._commit is None:
            return [], []
        survey, notes = loosening.Survey(self._commit, self._selection), []
        baseline, tree = self._request.baseline, self._commit.git
        if baseline and tree.is_file(baseline) and not tree.has_content_of(baseline, baseline):
            notes.append(f"this change rewrites the baseline {baseline}, and is compared with the new one")
        return survey.run(old_paths, removed), notes + survey.notes

    def release(self) -> None:
        if self._commit:
            self._commit.git.trim()

    def close(self) -> None:
        if self._commit:
            self._commit.git.close()

    def _in_reach(self, old: str, deleted: Collection[str]) -> bool:
        if old not in deleted and all(relative(old, folder) is None for folder in self._selection.folders):
            return False
        # A broken config is reported when the removal is judged by it.
        with contextlib.suppress(ConfigError):
            return not self._selection.configs.excludes_from_here(old)
        return True
