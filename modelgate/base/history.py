"""How each model of a run stands to the base."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare import capture
from modelgate.analysis.compare.comparison import Comparison
from modelgate.base import loosening, moves
from modelgate.base.commit import CommitBase
from modelgate.base.source import Sources
from modelgate.config.settings import Settings
from modelgate.core.errors import ConfigError, NotAModelError, ReadError
from modelgate.core.results.check import Change, LimitChange
from modelgate.core.results.diff import Side
from modelgate.evaluation import NO_BASE
from modelgate.formats import artifacts
from modelgate.request import Request
from modelgate.selection import Selection
from modelgate.sources import git
from modelgate.sources.paths import relative
from modelgate.sources.revision import GitTree

_COSMETIC = ("severity", "message")
# The base rules need no values, so the hook reads them only while that goes unnoticed.
_DIGESTED_IN_HOOK_BYTES = 32 * 2**20


class Standing(NamedTuple):
    change: Change | None
    base: Side | None = None
    comparison: Comparison | None = None
    # Why the base rules are skipped. None with a comparison, and where the content is the same.
    no_base: str | None = None


class History:
    """A baseline answers for the models that it holds, and the commit for the others and for the config."""

    def __init__(self, selection: Selection, request: Request, commit: str | None, deleted: Sequence[str]) -> None:
        self._selection, self._request, self._deleted = selection, request, deleted
        self.notes: list[str] = []
        self._sources = Sources()
        if request.baseline:
            from modelgate.base.baseline import BaselineBase

            self._sources.append(BaselineBase(request.baseline, selection.tree))
        self._commit = CommitBase(GitTree(commit, git.root() or "."), selection, request) if commit else None
        self._sources += [self._commit] if self._commit else []
        self._renamed: dict[str, str] = {}

    def release(self) -> None:
        """Make room between two models."""
        if self._commit:
            self._commit.git.trim()

    def close(self) -> None:
        if self._commit:
            self._commit.git.close()

    def find_renames(self, read: Callable[[str], Analysis]) -> None:
        self._renamed = moves.find(self._selection, self._sources, self._commit, read, self._request.fetch)

    def standing(self, path: str, analysis: Analysis, settings: Settings) -> Standing:
        old = self._renamed.get(path, path)
        source = self._sources.having(old)
        if source is None:
            return self._without_past(path)
        if source.is_same(old, analysis.model):
            return Standing("unchanged" if old == path else "renamed", Side(old))
        change: Change = "modified" if old == path else "renamed"
        digests = not self._request.in_hook or analysis.model.file_bytes <= _DIGESTED_IN_HOOK_BYTES
        try:
            before = source.snapshot(old, analysis.model, settings, digests)
        except ReadError as error:
            # It must not block the change that repairs it.
            self.notes.append(f"{path} was not compared, since its base cannot be read: {error.cause}")
            return Standing(change, Side(old), no_base=f"the base cannot be read: {error.cause}")
        metrics.figures(analysis, everything=True)
        if before.missing:
            return Standing(change, before.side(), Comparison(before, capture.outline(analysis)))
        after = analysis.once(capture.capture) if digests else capture.capture(analysis, digests=False)
        return Standing(change, before.side(), Comparison(before, after, digests=digests))

    def change_of_unreadable(self, path: str) -> Change | None:
        old = self._renamed.get(path, path)
        source = self._sources.having(old)
        if source is None or old != path:
            return "renamed" if source else self._without_past(path).change
        # A data file of its own may be what changed.
        return None if source.looks_same(old, path) else "modified"

    def unchanged_pointer(self, path: str, settings: Settings) -> str | None:
        """Its old path, if a check could not come out otherwise than in the base."""
        old, commit = self._renamed.get(path, path), self._commit
        if not (commit and commit.has(old) and commit.pointer_is_same(old, path, settings)):
            return None
        with contextlib.suppress(ConfigError):
            if self._request.in_hook or _spelling(commit.settings(old)) == _spelling(settings):
                return old
        return None

    def removed(self, present: Collection[str], passed_over: Collection[str]) -> Iterator[tuple[Side, bool]]:
        """Each model in reach of this run that is gone, and whether it could be read when it was there."""
        kept = {*present, *(old for new, old in self._renamed.items() if new in present)}
        gone = {old: source for old, source in self._sources.gone(passed_over).items() if old not in kept}
        for old, source in sorted(gone.items()):
            if not (old in passed_over or self._in_reach(old)) or self._is_data_file(old):
                continue
            try:
                yield source.outline(old, fetch=False, measure=not self._request.in_hook).side(), True
            except ReadError as error:
                if not isinstance(error, NotAModelError):
                    yield Side(old), False
            self.release()

    def limit_changes(self, paths: Collection[str], removed: Collection[str]) -> tuple[LimitChange, ...]:
        if self._commit is None:
            return ()
        baseline, tree = self._request.baseline, self._commit.git
        if baseline and tree.is_file(baseline) and not tree.has_content_of(baseline, baseline):
            self.notes.append(f"this change rewrites the baseline {baseline}, and is compared with the new one")
        old_paths = {path: self._renamed.get(path, path) for path in paths}
        survey = loosening.Survey(self._commit, self._selection)
        changes = survey.run(old_paths, removed)
        self.notes += survey.notes
        return changes

    def _without_past(self, path: str) -> Standing:
        if self._commit and not self._request.baseline:
            if not self._commit.git.covers(path):
                return Standing(None, no_base=f"{NO_BASE}: it lies outside the repository")
            if git.ask("check-ignore", "--quiet", "--", f"./{path}" if path.startswith(":") else path) is not None:
                self.notes.append(f"{path} has no base, since git ignores it; compare it with `--baseline FILE`")
                return Standing(None, no_base=f"{NO_BASE}: git ignores it")
        return Standing("added", no_base=NO_BASE)

    def _in_reach(self, old: str) -> bool:
        searched = any(relative(old, folder) is not None for folder in self._selection.folders)
        return (searched or old in self._deleted_models) and not self._selection.is_excluded(old)

    @cached_property
    def _deleted_models(self) -> set[str]:
        return {artifacts.locate(self._commit.tree, path).path for path in self._deleted} if self._commit else set()

    def _is_data_file(self, old: str) -> bool:
        """`weights.bin` behind a pointer looks like a model of its own."""
        return bool(self._commit and any(artifacts.data_owners(self._commit.tree, [old])))


def _spelling(settings: Settings) -> object:
    rules = {
        name: (each.severity, {key: node.spelling() for key, node in each.nodes.items() if key not in _COSMETIC})
        for name, each in settings.rules.items()
    }
    return rules, settings.read_options, settings.input_shapes, settings.sample_inputs
