"""This module pairs the selected models with their versions in the base, and finds the models that are gone."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis
from modelgate.config.settings import Settings
from modelgate.core import display
from modelgate.core.errors import ConfigError, ReadError
from modelgate.core.results.check import Change
from modelgate.formats import artifacts
from modelgate.gate.base.base import Base
from modelgate.gate.base.old_model import NO_BASE, OldModel, Relation
from modelgate.gate.base.open_bases import OpenBases
from modelgate.gate.read_cache import ReadCache
from modelgate.gate.request import Request
from modelgate.gate.select.selection import Selection
from modelgate.sources.paths import ancestors, identity, relative

if TYPE_CHECKING:
    from modelgate.gate.base.against import AgainstBase
    from modelgate.gate.base.commit import CommitBase


class Pairing:
    """The pairs of checked models and their old versions.

    A baseline supplies the models that it holds, and the commit supplies the other models and the old config. With
    `--against`, the commit supplies only the config. With no base at all, no model has an old version.
    """

    def __init__(self, selection: Selection, opened: OpenBases, reads: ReadCache, request: Request) -> None:
        self._selection, self._opened, self._reads, self._request = selection, opened, reads, request
        self.commit: CommitBase | None = None
        self._against: AgainstBase | None = None
        if opened.commit and opened.tree:
            from modelgate.gate.base import commit

            self.commit = commit.CommitBase(opened.commit, opened.tree, selection, reads)
        if request.against:
            from modelgate.gate.base import against

            self._against = against.AgainstBase(request.against, selection, reads)
        candidates: list[Base | None] = [self._against] if self._against else [opened.baseline, self.commit]
        self.bases = [base for base in candidates if base]
        self._commit_of_models = None if self._against else self.commit
        # A rewritten baseline accepts a change to the repository's own rules, and not to a policy's.
        self._saved_again = None if selection.configs.is_policy else opened.saved_again

    @cached_property
    def renamed(self) -> Mapping[str, str]:
        """Returns each moved model's old main path, by its new one."""
        if not self.bases:
            return {}
        from modelgate.gate.base import rename_candidates

        unpaired = (path for path in self._selection.models if not (self.submodule_around(path) or self._having(path)))
        added = [path for path in unpaired if path not in self._predecessors]
        replaced = {old: new for new, old in self._predecessors.items() if old in self.gone() and not self._having(new)}
        former = self.commit.configs if self.commit else None

        def others_gone() -> dict[str, OldModel]:
            return {path: old for path, old in self.gone().items() if path not in replaced}

        moved = rename_candidates.find(
            added, self._selection, self._old_model_at, others_gone, former, self._reads, self._request.fetch
        )
        return moved | {new: old for old, new in replaced.items()}

    @cached_property
    def _predecessors(self) -> Mapping[str, str]:
        """The base's newest version of each model that a server would now serve in its place, by the model's path."""
        if not self.bases:
            return {}
        from modelgate.gate.base import versions

        return versions.predecessors(self._selection, self.bases)

    @cached_property
    def successions(self) -> Mapping[str, str]:
        """Returns the old path of each model that was moved, and of the predecessor of each new numbered version."""
        return {**self._predecessors, **self.renamed}

    def old_model(self, path: str) -> OldModel | None:
        """Returns the version in the base of the model at a path on disk, if there is one."""
        if path in self.renamed or path not in self._predecessors or self._is_out_of_reach(path):
            return self.former_self(path)
        old = self._old_model_at(self._predecessors[path])
        return old and old._replace(stays=not self._having(path))

    def former_self(self, path: str) -> OldModel | None:
        """Returns the base's model at the same path or moved from another, and never a predecessor that stays."""
        return None if self._is_out_of_reach(path) else self._old_model_at(self.renamed.get(path, path))

    def gone(self, passed_over: Collection[str] = ()) -> dict[str, OldModel]:
        """Returns the models of the earlier version that were deleted, or whose files are no models now.

        `passed_over` has the files on disk that turned out not to be models.
        """
        return self._find_gone(passed_over) if passed_over else self._gone

    @cached_property
    def _gone(self) -> dict[str, OldModel]:
        return self._find_gone(())

    def _find_gone(self, passed_over: Collection[str]) -> dict[str, OldModel]:
        found = ((old, base) for base in reversed(self.bases) for old in base.gone(passed_over))
        return {old: OldModel(base, old, self._reads, self._request) for old, base in found}

    def gone_in_reach(self) -> list[str]:
        """Returns the deleted models under the folders being checked, plus the old paths of all renamed models."""
        return [*filter(self._is_in_reach, self.gone()), *self.renamed.values()]

    def removed(self, present: Collection[str], passed_over: Collection[str]) -> Iterator[OldModel]:
        """Yields the deleted models to report as removed: those under the checked paths that were not renamed."""
        kept = {*present, *(old for new, old in self.successions.items() if new in present)}
        for path, old in sorted(self.gone(passed_over).items()):
            is_reported = path not in kept and (path in passed_over or self._is_in_reach(path))
            # `weights.bin` behind a pointer looks like a model of its own.
            if is_reported and not (
                self._commit_of_models and any(artifacts.data_owners(self._commit_of_models.tree, [path]))
            ):
                yield old

    def relate(self, new: Analysis, settings: Settings) -> Relation:
        """Compares a model with its earlier version, and returns whether it is added, renamed, modified or unchanged.

        Raises ReadError if the earlier version cannot be reached.
        """
        path = settings.path
        if self._is_out_of_reach(path) and (folder := self.submodule_around(path)):
            commit = self._opened.absent_submodules[folder]
            cause = f"the submodule {folder} lacks its commit {commit[:12]}, which has the base's version"
            raise ReadError(path, cause, f"Run `git -C {folder} fetch origin {commit}`, or pass `--fetch`.")
        if old := self.old_model(path):
            return old.relate(new, settings)
        relation = self._without_old_model(path)
        if relation.change and self._request.mode.measures_changes:
            metrics.measure_for_show(new)
        return relation

    def change_if_unreadable(self, path: str) -> Change | None:
        old = self.old_model(path)
        return old.change_if_unreadable(path) if old else self._without_old_model(path).change

    def is_changed(self, path: str) -> bool:
        """True if a file differs from its earlier version, judged without reading it.

        Only a commit can say so cheaply: for another base, any file that it held as a model counts.
        """
        if old := self.old_model(path):
            return old.base is not self.commit or not old.base.has_same_files(old.path, path)
        return self.bases == [self.commit] and self._without_old_model(path).change is not None

    def is_same_pointer(self, settings: Settings) -> bool:
        """Says whether an LFS or DVC pointer and its settings are unchanged, so that it needs no download."""
        old, commit = self.old_model(settings.path), self._commit_of_models
        if not (old and commit and commit.has(old.path)):
            return False
        return commit.is_same_pointer(old.path, settings, compares_settings=self._request.mode.rechecks_pointers)

    def is_saved_again(self, new: Analysis, settings: Settings) -> bool:
        """Says whether the change rewrote the baseline with this model as it is, which accepts it."""
        again, path = self._saved_again, settings.path
        if not (again and again.has(path) and again.has_same_files(path, path, new.model.files)):
            return False
        return not again.changed_dependencies(path, settings)

    def is_dropped_from_baseline(self, old: OldModel) -> bool:
        """Says whether the change rewrote the baseline without a model, which accepts its removal."""
        return bool(old.base is self._opened.baseline and self._saved_again and not self._saved_again.has(old.path))

    def mismatch(self, models: Collection[str]) -> str | None:
        """Returns a warning if the baseline or the `--against` folder has none of the models that were checked."""
        base = self._against or (None if self._saved_again else self._opened.baseline)
        if not (base and base.paths and models) or any(base.has(self.successions.get(path, path)) for path in models):
            return None
        name = self._request.against or f"the baseline {self._request.baseline}"
        return f"no model matched {name}, which holds {display.listing(base.paths)}"

    def submodule_around(self, path: str) -> str | None:
        """Returns the submodule that holds a path, if its clone lacks the base's commit."""
        return next((folder for folder in self._opened.absent_submodules if relative(path, folder)), None)

    def _is_out_of_reach(self, path: str) -> bool:
        return bool(self.submodule_around(path)) and not (self._opened.baseline and self._opened.baseline.has(path))

    def _having(self, old: str) -> Base | None:
        return next((base for base in self.bases if base.has(old)), None)

    def _old_model_at(self, old: str) -> OldModel | None:
        return OldModel(base, old, self._reads, self._request) if (base := self._having(old)) else None

    def _without_old_model(self, path: str) -> Relation:
        if not self.bases or self._is_out_of_reach(path):
            return Relation(None, no_base=NO_BASE)
        if not (self.commit and self.bases == [self.commit] and (reason := self.commit.why_untracked(path))):
            return Relation("added", no_base=NO_BASE)
        note = f"{path} has no base, since {reason}; compare it with `--baseline FILE`"
        return Relation(None, no_base=f"{NO_BASE}: {reason}", note=note if self.commit.git.covers(path) else None)

    @cached_property
    def _reach(self) -> set[str]:
        """Returns where deletions are reported: the searched folders, and the models that the commit deletes."""
        commit = self._commit_of_models
        deleted = (artifacts.locate(commit.tree, path).path for path in self._selection.deleted) if commit else ()
        return set(map(identity, (*self._selection.folders, *deleted)))

    def _is_in_reach(self, old: str) -> bool:
        if self._reach.isdisjoint(map(identity, ancestors(old))):
            return False
        # A broken config is reported when the removal is judged by it.
        with suppress(ConfigError):
            return not self._selection.configs.excludes_from_here(old)
        return True
