"""The old side of a pair, where there is a base."""

import contextlib
from collections.abc import Sequence

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.metrics import METRICS
from modelgate.config import model_options
from modelgate.config.settings import Settings
from modelgate.core import display
from modelgate.core.errors import ConfigError, ReadError
from modelgate.core.model import Model
from modelgate.core.results.check import Change
from modelgate.core.results.diff import Side
from modelgate.gate.history.commit import CommitBase
from modelgate.gate.history.source import Source
from modelgate.gate.pairing import NO_BASE, WORTH_A_DOWNLOAD, OldModel, Relation
from modelgate.gate.request import Mode
from modelgate.sources import content, git, session


class Absent(OldModel):
    """The base does not have the model. With a commit, that may be because git could not."""

    def __init__(self, path: str, commit: CommitBase | None, mode: Mode) -> None:
        super().__init__(path)
        self._commit, self._mode = commit, mode

    def relate(self, analysis: Analysis, settings: Settings) -> Relation:
        relation = self._relation()
        if relation.change and self._mode.measures_changes:
            metrics.measure_for_show(analysis)
        return relation

    def change_if_unreadable(self) -> Change | None:
        return self._relation().change

    def is_changed(self) -> bool:
        return self._commit is not None and self._relation().change is not None

    def _relation(self) -> Relation:
        path = self.path
        if self._commit and self._commit.tracks_now(path):
            return Relation("added", no_base=NO_BASE)
        if self._commit and not self._commit.git.covers(path):
            return Relation(None, no_base=f"{NO_BASE}: it lies outside the repository")
        if self._commit and git.is_ignored(path):
            note = f"{path} has no base, since git ignores it; compare it with `--baseline FILE`"
            return Relation(None, no_base=f"{NO_BASE}: git ignores it", note=note)
        return Relation("added", no_base=NO_BASE)


class Stored(OldModel):
    def __init__(
        self,
        path: str,
        new: str,
        source: Source,
        commit: CommitBase | None,
        mode: Mode,
        saved_again: Source | None = None,
    ) -> None:
        super().__init__(path)
        self._new, self._source, self._commit, self._mode = new, source, commit, mode
        self._saved_again = saved_again

    def relate(self, analysis: Analysis, settings: Settings) -> Relation:
        again, new = self._saved_again, self._new
        is_accepted = bool(
            again and again.has(new) and again.is_same(new, analysis.model) and again.has_same_companions(new, analysis)
        )
        return self._relation(analysis, settings)._replace(is_accepted=is_accepted)

    def _relation(self, analysis: Analysis, settings: Settings) -> Relation:
        has_same_files, is_renamed = self._source.is_same(self.path, analysis.model), self.path != self._new
        is_same = has_same_files and self._source.has_same_companions(self.path, analysis)
        if self._mode.measures_changes and (is_renamed or not is_same):
            metrics.measure_for_show(analysis)
        change: Change = "renamed" if is_renamed else "unchanged" if is_same else "modified"
        if is_same:
            return Relation(change, Side(self.path), has_same_files=True)
        return self._compared(analysis, settings, change, has_same_files)._replace(has_same_files=has_same_files)

    def _compared(self, analysis: Analysis, settings: Settings, change: Change, has_same_files: bool) -> Relation:
        from modelgate.analysis.compare import capture
        from modelgate.analysis.compare.comparison import Comparison
        from modelgate.analysis.compare.corrections import without_outdated

        unread = None if has_same_files else self._why_unread(analysis, settings)
        digests = not (has_same_files or unread)
        try:
            before = self._source.snapshot(self.path, analysis, settings, digests)
        except ReadError as error:
            # It must not block the change that repairs it.
            note = f"{self._new} was not compared, since its base cannot be read: {error.cause}"
            return Relation(change, Side(self.path), no_base=f"the base cannot be read: {error.cause}", note=note)
        metrics.figures(analysis, everything=True)
        if before.missing:
            return Relation(change, before.side(), Comparison(before, capture.outline(analysis)))
        after = analysis.once(capture.capture) if digests else capture.capture(analysis, digests=False)
        if has_same_files:
            after, before = capture.of_same_files(after, before)
        before = without_outdated(before, after, analysis.dialect)
        titles = display.listing([METRICS[name].title for name in before.outdated], 6)
        outdated = (
            f"{self._new}: not compared in {titles}, which modelgate now measures otherwise; save the baseline again"
        )
        comparison = Comparison(before, after, unread=unread)
        return Relation(change, before.side(), comparison, note=outdated if titles else None)

    def _why_unread(self, analysis: Analysis, settings: Settings) -> str | None:
        is_asked = any(each.rule.compares_values for each in settings.rules.values())
        if analysis.model.file_bytes > self._mode.most_digested_bytes and not (
            is_asked and self._mode.enforces_changes
        ):
            return "the base's values are left unread, to keep the commit quick; `modelgate diff` compares them"
        size = content.to_download(analysis.tree, analysis.model.files) + self._source.to_download(self.path)
        if size and not (session.current().fetch and (is_asked or size <= WORTH_A_DOWNLOAD)):
            flag = "`--fetch` allows that" if is_asked or size <= WORTH_A_DOWNLOAD else "`diff --fetch` does that"
            return f"comparing values takes a download of {display.size(size)}; {flag}"
        return None

    def read(self, settings: Settings) -> Analysis:
        return self._source.read(self.path, settings)

    def figures(self, settings: Settings, names: Sequence[str]) -> Side:
        return self._source.figures(self.path, settings, names)

    def has_content(self, model: Model) -> bool:
        return self._source.is_same(self.path, model)

    def change_if_unreadable(self) -> Change | None:
        if self.path != self._new:
            return "renamed"
        # A data file of its own may be what changed.
        return None if self._source.looks_same(self.path, self._new) else "modified"

    def is_changed(self) -> bool:
        return self._source is not self._commit or not self._source.looks_same(self.path, self._new)

    def is_same_pointer(self, settings: Settings) -> bool:
        commit = self._commit
        if commit and commit.has(self.path) and commit.pointer_is_same(self.path, self._new, settings):
            with contextlib.suppress(ConfigError):
                return not self._mode.rechecks_pointers or _as_text(commit.settings(self.path)) == _as_text(settings)
        return False


class OutOfReach(OldModel):
    """It lies in a submodule whose clone lacks the base's commit. That only matters if it is a model."""

    def __init__(self, path: str, submodule: str, commit: str) -> None:
        super().__init__(path)
        self._cause = f"the submodule {submodule} lacks its commit {commit[:12]}, which has the base's version"
        self._remedy = f"Run `git -C {submodule} fetch origin {commit}`, or pass `--fetch`."

    def relate(self, analysis: Analysis, settings: Settings) -> Relation:
        raise ReadError(self.path, self._cause, self._remedy)


def _as_text(settings: Settings) -> object:
    rules = {name: (each.severity, each.given) for name, each in settings.rules.items()}
    return rules, model_options.shown(settings.options)
