"""A run against a base: what the engine adds to each model's result, and to the whole."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from modelgate import evaluation
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare import capture
from modelgate.analysis.compare.result import diff_result
from modelgate.base import accept
from modelgate.base.history import History, Standing
from modelgate.base.source import named_size
from modelgate.config.settings import Settings
from modelgate.core.errors import ReadError
from modelgate.core.model import Model
from modelgate.core.options import globs
from modelgate.core.results.check import Change, CheckResult, ModelResult, Skipped
from modelgate.core.results.diff import Side
from modelgate.core.results.metrics import Metrics
from modelgate.request import Request
from modelgate.rules.interface_change import interface_change, removed_model
from modelgate.selection import Selection
from modelgate.sources import content


class Review:
    def __init__(self, selection: Selection, request: Request, commit: str | None, deleted: Sequence[str]) -> None:
        self._selection, self._strict, self._in_hook = selection, request.strict, request.in_hook
        self._history = history = History(selection, request, commit, deleted)
        self.find_renames, self.release, self.close = history.find_renames, history.release, history.close

    def standing(self, path: str, analysis: Analysis, settings: Settings) -> Standing:
        standing = self._history.standing(path, analysis, settings)
        # Whatever changed has a row in the comment, with its MACs and peak memory.
        if standing.change not in (None, "unchanged") and not self._in_hook:
            capture.measure_for_show(analysis)
        return standing

    def complete_run(self, result: CheckResult) -> CheckResult:
        history, errors = self._history, self._selection.errors
        models = tuple(
            replace(each, change=history.change_of_unreadable(each.path))
            if isinstance(errors.get(each.path), ReadError)
            else each
            for each in result.models
        )
        paths = [
            each.path for each in models if each.change or each.format or isinstance(errors.get(each.path), ReadError)
        ]
        limit_changes = history.limit_changes(paths, {each.path for each in models if each.change == "removed"})
        return replace(result, models=models, limit_changes=limit_changes, notes=(*result.notes, *history.notes))

    def complete(self, result: ModelResult, standing: Standing, model: Model, settings: Settings) -> ModelResult:
        base, comparison = standing.base, standing.comparison
        if base and not comparison and not standing.no_base:
            base = Side(base.path, result.metrics, result.format, result.incomplete)
        diff = diff_result(comparison) if comparison and not comparison.old.missing else None
        result = replace(result, change=standing.change, base=base, diff=diff)
        return self._accept(result, settings, lambda: content.digest(self._selection.tree, model.files))

    def skip_pointer(self, path: str, settings: Settings) -> ModelResult | None:
        old = self._history.unchanged_pointer(path, settings)
        if old is None:
            return None
        what = "this commit does not touch it" if self._in_hook else "neither it nor its settings changed"
        skipped = tuple(Skipped(rule, f"it is a Git LFS pointer, and {what}") for rule in settings.rules)
        metrics = Metrics({"file_bytes": named_size(self._selection.tree, path)})
        change: Change = "unchanged" if old == path else "renamed"
        return ModelResult(
            path, None, "skipped", metrics=metrics, skipped=skipped, change=change, base=Side(old, metrics)
        )

    def removed(self, present: Collection[str], passed_over: Collection[str]) -> dict[str, ModelResult]:
        results = {}
        for side, was_readable in self._history.removed(present, passed_over):
            with self._selection.guard(side.path):
                settings = self._selection.configs.settings_for(side.path)
                setting = settings.rules.get(interface_change.name)
                result = ModelResult(side.path, side.format, "pass", change="removed", base=side)
                if (
                    setting
                    and was_readable
                    and not globs.matches_any(side.path, (node.text for node in setting.ignore))
                ):
                    result = replace(result, findings=(evaluation.finding(setting, removed_model(side.path)),))
                results[side.path] = self._accept(result, settings, lambda: accept.REMOVED)
        return results

    def _accept(self, result: ModelResult, settings: Settings, digest: Callable[[], str]) -> ModelResult:
        return accept.apply(result, settings.config, digest, self._strict, self._in_hook)
