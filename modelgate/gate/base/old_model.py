"""One model's version in the base, and how the new version relates to it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from modelgate.analysis import metrics, records
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.metrics import METRICS
from modelgate.config.settings import Settings
from modelgate.core import display
from modelgate.core.errors import ReadError
from modelgate.core.results.check import Change
from modelgate.core.results.metrics import Metrics, Side
from modelgate.gate.base.base import Base
from modelgate.gate.read_cache import ReadCache
from modelgate.gate.request import Request
from modelgate.sources import content

if TYPE_CHECKING:
    from modelgate.analysis.compare.comparison import Comparison
    from modelgate.analysis.compare.snapshot import Snapshot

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
    # Whether the model's own files are the base's, whatever its dependencies are.
    has_same_files: bool = False


class OldModel(NamedTuple):
    """A model that a base has. Nothing of it is read until it is asked for."""

    base: Base
    path: str
    reads: ReadCache
    request: Request
    # Whether it stays beside the new model, which is a further numbered version.
    stays: bool = False

    def is_same(self, new: Analysis, settings: Settings) -> bool:
        """Says whether the model's files, and the other files that its check reads, are as in the base."""
        return self._has_same_files(new) and not self.base.changed_dependencies(self.path, settings)

    def change_if_unreadable(self, new: str) -> Change | None:
        """Returns `renamed` or `modified` for a model that cannot be read now, or None if its own files are unchanged.

        In that last case its external data may be what changed.
        """
        if self.stays:
            return "added"
        return "renamed" if self.path != new else None if self.base.has_same_files(self.path, new) else "modified"

    def relate(self, new: Analysis, settings: Settings, *, is_downloaded: bool = False) -> Relation:
        has_same_files = self._has_same_files(new, is_downloaded)
        changed = self.base.changed_dependencies(self.path, settings)
        is_same, is_renamed = has_same_files and not changed, self.path != settings.path
        if self.request.mode.measures_changes and (is_renamed or not is_same):
            metrics.measure_for_show(new)
        change: Change = "renamed" if is_renamed else "unchanged" if is_same else "modified"
        change = "added" if self.stays else change
        if is_same:
            return Relation(change, Side(self.path), has_same_files=True)
        rule_inputs = tuple(named.path for named in changed if named.is_rule_input and named.path != settings.path)
        try:
            old = self.base.read(self.path, settings, new, fetch=self.request.fetch)
            unread = None if has_same_files else self._why_unread(old, new, settings)
            if not (has_same_files or unread or is_downloaded) and _download(old, new):
                # Where a store has no hash of the content, only the content shows that it is the same.
                return self.relate(new, settings, is_downloaded=True)
            before = self._snapshot(old, new, digests=not (has_same_files or unread))
        except ReadError as error:
            # A damaged base must not block the change that repairs it.
            note = f"{settings.path} was not compared, since its base cannot be read: {error.cause}"
            return Relation(change, Side(self.path), None, f"the base cannot be read: {error.cause}", note)
        key = new, old if isinstance(old, Analysis) else self.path, unread, rule_inputs
        comparison = self.reads.get(key, lambda: _compare(before, new, has_same_files, unread, rule_inputs))
        titles = display.listing([METRICS[name].title for name in before.outdated], 6)
        cause = "which modelgate now measures otherwise; save the baseline again"
        note = f"{settings.path}: not compared in {titles}, {cause}"
        return Relation(change, before.side(), comparison, None, note if titles else None, has_same_files)

    def outline(self, *, fetch: bool, measure: bool = False) -> Snapshot:
        """Returns the model's sizes and structure, and with `measure` every metric. Raises ReadError."""
        from modelgate.analysis.compare import capture

        old = self.base.read(self.path, None, None, fetch=fetch)
        if not isinstance(old, Analysis):
            return old
        if measure:
            metrics.measure_for_show(old)
        return replace(capture.outline(old), path=self.path)

    def figures(self, names: Sequence[str], settings: Settings, new: Analysis | None) -> Side:
        """Returns the base's values of these metrics, without any that are missing or were measured differently.

        Raises ReadError.
        """
        needs_content = list(names) != [metrics.RECORDED]
        old = self.base.read(self.path, settings, new, fetch=self.request.fetch and needs_content)
        if not isinstance(old, Analysis) and self.request.fetch and (old.incomplete or not old.metrics):
            old = self.base.read(self.path, settings, new, fetch=True)
        if isinstance(old, Analysis):
            return records.side(old, self.path, names)
        held = {
            name: old.metrics[name]
            for name in names
            if name in old.metrics
            and name not in old.outdated
            and old.measured_for.get(name, "") == metrics.measured_for(settings.setup, name)
        }
        causes = {name: old.incomplete.get(name) if name in held else old.missing for name in names}
        return Side(self.path, Metrics(held), None, {name: cause for name, cause in causes.items() if cause})

    def _has_same_files(self, new: Analysis, is_downloaded: bool = False) -> bool:
        model = new.model
        return self.reads.get(
            (self.path, model, is_downloaded), lambda: self.base.has_same_files(self.path, model.path, model.files)
        )

    def _why_unread(self, old: Analysis | Snapshot, new: Analysis, settings: Settings) -> str | None:
        """Returns why the two versions' values are not compared, or None if they are."""
        is_asked, mode = any(setting.rule.compares_values for setting in settings.rules.values()), self.request.mode
        if new.model.file_bytes > mode.most_digested_bytes and not (is_asked and mode.enforces_changes):
            return "the base's values are left unread, to keep the commit quick; `modelgate diff` compares them"
        size = sum(
            content.to_download(side.tree, side.model.files) for side in (old, new) if isinstance(side, Analysis)
        )
        if size and not (self.request.fetch and (is_asked or size <= WORTH_A_DOWNLOAD)):
            flag = "`--fetch` allows that" if is_asked or size <= WORTH_A_DOWNLOAD else "`diff --fetch` does that"
            return f"comparing values takes a download of {display.size(size)}; {flag}"
        return None

    def _snapshot(self, old: Analysis | Snapshot, new: Analysis, digests: bool) -> Snapshot:
        from modelgate.analysis.compare import capture, joint_read

        if not isinstance(old, Analysis):
            return old
        if digests and self.request.mode.measures_changes and not old.has_done(capture.capture):
            # Either side may be the damaged one. Each is then read alone, so that the error names the right one.
            with suppress(ReadError):
                joint_read.read_together(old, new)
        return replace(old.once(capture.capture if digests else capture.without_digests), path=self.path)


def _download(*sides: Analysis | Snapshot) -> bool:
    """Downloads the versions that are at a URL, and says whether there were any."""
    return sum(content.download(side.tree, side.model.files) for side in sides if isinstance(side, Analysis)) > 0


def _compare(
    before: Snapshot, new: Analysis, has_same_files: bool, unread: str | None, rule_inputs: Sequence[str]
) -> Comparison:
    from modelgate.analysis.compare import capture
    from modelgate.analysis.compare.comparison import Comparison

    metrics.figures(new, everything=True)
    if before.missing:
        return Comparison(before, capture.outline(new))
    after = new.once(capture.without_digests if has_same_files or unread else capture.capture)
    if has_same_files:
        after, before = capture.of_same_files(after, before)
    return Comparison(before, after, unread=unread, rule_inputs=rule_inputs)
