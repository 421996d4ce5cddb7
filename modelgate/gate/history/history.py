"""A commit, a baseline or another release as the base: which old model each one is, and which are gone."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

from modelgate.core import display
from modelgate.core.errors import ConfigError, ModelgateError, NotAModelError, ReadError
from modelgate.core.results.check import LimitChange
from modelgate.core.results.diff import Side
from modelgate.formats import artifacts
from modelgate.gate.evaluation import analyse
from modelgate.gate.history import loosening, moves
from modelgate.gate.history.commit import CommitBase
from modelgate.gate.history.old_models import Absent, OutOfReach, Stored
from modelgate.gate.history.source import Sources
from modelgate.gate.pairing import Base, OldModel, Removed
from modelgate.gate.request import Request
from modelgate.gate.selection import Selection
from modelgate.sources import git
from modelgate.sources.paths import join, parent, relative
from modelgate.sources.revision import GitTree

if TYPE_CHECKING:
    from modelgate.gate.history.baseline import BaselineBase
    from modelgate.gate.history.other import OtherBase


class History(Base):
    """A baseline answers for the models that it holds, and the commit for the others and for the config.

    With `--against`, the commit answers for the config alone.
    """

    def __init__(self, selection: Selection, request: Request, commit: str | None) -> None:
        self._selection, self._request, self._sources = selection, request, Sources()
        self._commit = CommitBase(GitTree(commit, git.root() or "."), selection, request) if commit else None
        if self._commit and request.changed and not selection.folders:
            files = (path for main in selection.models for path in _likely_files(artifacts.at(selection.tree, main)))
            self._commit.git.watch_only({*request.changed, *files, *selection.configs.files})
        self._absent = self._commit.absent_submodules() if self._commit else {}
        self._notes: list[str] = []
        self._baseline: BaselineBase | None = None
        # The baseline as this change saved it again. That accepts what it holds, and is not what to compare with.
        self._saved_again: BaselineBase | None = None
        if request.baseline:
            self._open_baseline(request.baseline)
        if selection.configs.is_policy:
            self._saved_again = None
        self._other: OtherBase | None = None
        if request.against:
            from modelgate.gate.history import other

            self._other = other.OtherBase(request.against, selection, request)
        self._sources += [self._other] if self._other else filter(None, (self._baseline, self._commit))

    def _open_baseline(self, path: str) -> None:
        from modelgate.gate.history.baseline import BaselineBase

        commit, disk = self._commit, self._selection.tree
        self._baseline = BaselineBase(path, disk)
        if commit and commit.git.is_file(path) and not commit.git.has_content_of(path, path):
            try:
                self._baseline, self._saved_again = BaselineBase(path, disk, commit.tree), self._baseline
                self._notes.append(f"this change rewrites the baseline {path}, and is compared with the base's")
            except ModelgateError as error:
                self._notes.append(f"this change rewrites the baseline, and is compared with the new one: {error}")

    def changed_under(self, path: str) -> list[str]:
        if self._commit and self._commit.has_new_pointer(path):
            return [path]
        touched = self._commit.touched if self._commit else ()
        return [each for each in dict.fromkeys((*self._staged, *touched)) if relative(each, path)]

    def warnings(self, models: Collection[str]) -> Iterator[str]:
        base = self._other or (None if self._saved_again else self._baseline)
        if base and base.paths and models and not any(base.has(self._renamed.get(each, each)) for each in models):
            name = self._request.against or f"the baseline {self._request.baseline}"
            yield f"no model matched {name}, which holds {display.listing(base.paths)}"

    @cached_property
    def _staged(self) -> list[str]:
        return self._commit.git.staged_changes() if self._commit else []

    def _absent_around(self, path: str) -> str | None:
        return next((folder for folder in self._absent if relative(path, folder)), None)

    @cached_property
    def _renamed(self) -> Mapping[str, str]:
        read = partial(analyse, self._selection, request=self._request)
        models = {path: must for path, must in self._selection.models.items() if not self._absent_around(path)}
        return moves.find(
            self._selection._replace(models=models), self._sources, self._commit, read, self._request.fetch
        )

    def pair(self, paths: Collection[str]) -> Mapping[str, OldModel]:
        pairs: dict[str, OldModel] = {}
        for path in paths:
            if (folder := self._absent_around(path)) and not (self._baseline and self._baseline.has(path)):
                pairs[path] = OutOfReach(path, folder, self._absent[folder])
            elif source := self._sources.having(old := self._renamed.get(path, path)):
                pairs[path] = Stored(
                    old, path, source, None if self._other else self._commit, self._request.mode, self._saved_again
                )
            else:
                pairs[path] = Absent(
                    path, None if self._request.baseline or self._other else self._commit, self._request.mode
                )
        return pairs

    def versions(self, paths: Collection[str], covers: Callable[[str], bool]) -> Mapping[str, OldModel]:
        # A model that is renamed into the set is new to it.
        olds = {path: old if covers(old := self._renamed.get(path, path)) else path for path in paths}
        kept = set(olds.values())
        olds |= {old: old for old in self._sources.gone() if covers(old) and old not in kept}
        sources = ((path, old, self._sources.having(old)) for path, old in olds.items())
        return {
            path: Stored(old, path, source, self._commit, self._request.mode) for path, old, source in sources if source
        }

    def has_same(self, files: Collection[str]) -> bool:
        tree = self._commit and self._commit.git
        return bool(tree and all(not tree.covers(file) or tree.has_content_of(file, file) for file in files))

    def accepts(self, path: str) -> bool:
        return bool(self._saved_again and self._saved_again.has(path) and self._saved_again.looks_same(path, path))

    def removed(self, present: Collection[str], passed_over: Collection[str]) -> Iterator[Removed]:
        kept = {*present, *(old for new, old in self._renamed.items() if new in present)}
        gone = {old: source for old, source in self._sources.gone(passed_over).items() if old not in kept}
        tree = self._commit.tree if self._commit and not self._other else None
        deleted = {artifacts.locate(tree, path).path for path in self._selection.deleted} if tree else set()
        for old, source in sorted(gone.items()):
            # `weights.bin` behind a pointer looks like a model of its own.
            if (old in passed_over or self._in_reach(old, deleted)) and not (
                tree and any(artifacts.data_owners(tree, [old]))
            ):
                is_accepted = bool(source is self._baseline and self._saved_again and not self._saved_again.has(old))
                try:
                    before = source.outline(old, fetch=False, measure=self._request.mode.measures_changes)
                    yield Removed(before.side(), True, is_accepted)
                except ReadError as error:
                    if not isinstance(error, NotAModelError):
                        yield Removed(Side(old), False)
                self.release()

    def loosened(self, old_paths: Mapping[str, str], removed: Collection[str]) -> tuple[list[LimitChange], list[str]]:
        if self._commit is None:
            return [], []
        survey = loosening.Survey(self._commit, self._selection)
        changes = survey.run({path: old for path, old in old_paths.items() if not self._absent_around(path)}, removed)
        unseen = [
            f"the submodule {folder} lacks the base's commit, so a model removed from it would not be seen"
            for folder in self._absent
            if any(relative(folder, searched) for searched in self._selection.folders)
        ]
        return changes, [*self._notes, *unseen, *survey.notes]

    def release(self) -> None:
        if self._commit:
            self._commit.git.trim()

    def close(self) -> None:
        if self._commit:
            self._commit.git.close()

    def _in_reach(self, old: str, deleted: Collection[str]) -> bool:
        if old not in deleted and all(relative(old, folder) is None for folder in (*self._selection.folders, *deleted)):
            return False
        # A broken config is reported when the removal is judged by it.
        with contextlib.suppress(ConfigError):
            return not self._selection.configs.excludes_from_here(old)
        return True


def _likely_files(model: artifacts.Artifact) -> Iterator[str]:
    """Without reading it. Data mostly lies beside its model."""
    yield from (*model.members, *model.companions)
    if model.names_data:
        folder = parent(model.path)
        beside = (join(folder, name) for name in model.tree.names(folder))
        yield from filter(os.path.isfile, beside) if folder == "." else [folder]
