"""The engine: settings and models in, a report out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from modelgate.analysis import metrics, records
from modelgate.analysis.analysis import Analysis
from modelgate.config.finder import Configs
from modelgate.config.settings import Settings
from modelgate.core import progress
from modelgate.core.errors import ConfigError, Location, ModelgateError, NotAModelError, PointerError, ReadError
from modelgate.core.results.check import CheckResult, Finding, ModelResult
from modelgate.evaluation import Evaluation
from modelgate.formats import loading, reading
from modelgate.formats.loading import GivenShapes
from modelgate.request import Request
from modelgate.rules import catalogue
from modelgate.selection import Selection
from modelgate.sources.paths import normalize
from modelgate.sources.stack import Stack

if TYPE_CHECKING:
    from modelgate.base.baseline import Recorder
    from modelgate.base.review import Review


def select(paths: Iterable[str], request: Request) -> Selection:
    tree = Stack()
    selection = Selection(tree, Configs(tree, request.config))
    for path in paths:
        if not path:
            raise ModelgateError(
                "a path is empty, as an unset variable leaves it. Name a model, or `.` for this folder."
            )
        with selection.guard(path):
            selection.add_typed(normalize(path))
    return selection


def check(paths: list[str], request: Request) -> CheckResult:
    commit, notes = None, []
    if request.base is not None:
        from modelgate.hosts import base_commit

        found = base_commit.resolve(request.base)
        if isinstance(found, str):
            commit = found
        else:
            notes.append(
                f"no base commit{'' if request.baseline else ', so the base rules are skipped'}: {found.reason}"
            )
    result = Gate(select(paths, request), request, commit).run()
    if not result.models:
        where = "the current folder" if paths == ["."] else ", ".join(paths) or "an empty list of paths"
        raise ModelgateError(
            f"nothing to check: no model was found in {where}. "
            "What git ignores or the config excludes is passed over: name such a model, or give it a `models` entry."
        )
    return replace(result, notes=(*notes, *result.notes))


class Gate:
    def __init__(self, selection: Selection, request: Request, commit: str | None, deleted: Sequence[str] = ()) -> None:
        self._selection, self._request, self._commit = selection, request, commit
        self._results: dict[str, ModelResult] = {}
        # Files that turned out to be part of a model, and that model.
        self._claimed: dict[str, str] = {}
        self._passed_over: set[str] = set()
        # For each `ignore`, the first model that it applied to; None once it has matched.
        self._ignores: dict[tuple[str, Location, str], str | None] = {}
        self._shapes = GivenShapes(request.input_shapes)
        self._review: Review | None = None
        self._recorder: Recorder | None = None
        if commit or request.baseline:
            from modelgate.base import review

            self._review = review.Review(selection, request, commit, deleted)
        if request.save_baseline:
            from modelgate.base import baseline

            self._recorder = baseline.Recorder(request.save_baseline, selection.tree)

    def run(self) -> CheckResult:
        try:
            result = self._run()
            result = self._review.complete_run(result) if self._review else result
        finally:
            if self._review:
                self._review.close()
        # A name may be that of a model which was not read, or which this commit does not touch.
        if result.models and all(each.format for each in result.models) and not self._request.in_hook:
            self._shapes.require_all_used()
        notes = tuple(self._selection.notes)
        notes += (self._recorder.save(result),) if self._recorder and result.models else ()
        return replace(result, base_commit=self._commit, baseline=self._request.baseline, notes=result.notes + notes)

    def _run(self) -> CheckResult:
        selection, review = self._selection, self._review
        if review:
            review.find_renames(
                lambda path: analyse(selection, path, selection.configs.settings_for(path), self._request)
            )
        models = sorted(selection.models.items())
        with progress.track("checking", len(models)) as advance:
            for path, must_read in models:
                with selection.guard(path):
                    self._check(path, must_read)
                if review:
                    review.release()
                advance(1)
        errors = selection.errors
        if review:
            self._results |= review.removed({*self._results, *errors, *self._claimed}, self._passed_over)
        if errors and not self._results and all(isinstance(error, ConfigError) for error in errors.values()):
            raise ConfigError.joined(error for error in errors.values() if isinstance(error, ConfigError))
        if not errors:
            self._warn_of_stale_ignores()
        results = self._results | {path: ModelResult(path, None, "error", str(error)) for path, error in errors.items()}
        kept = [self._judged(results[path]) for path in sorted(results) if self._claimed.get(path, path) == path]
        statuses = {result.status for result in kept}
        return CheckResult("error" if "error" in statuses else "fail" if "fail" in statuses else "pass", tuple(kept))

    def _check(self, path: str, must_read: bool) -> None:
        selection, review = self._selection, self._review
        settings = selection.configs.settings_for(path)
        try:
            analysis = self._read(path, settings, must_read)
        except NotAModelError:
            if must_read:
                raise
            self._passed_over.add(path)
            return
        if analysis is None:
            return
        model = analysis.model
        self._shapes.note(model)
        self._claimed.update({file: model.path for file in model.files if file != path})
        standing = review.standing(path, analysis, settings) if review else None
        evaluation = (
            Evaluation(analysis, settings, standing.comparison, standing.no_base)
            if standing
            else Evaluation(analysis, settings)
        )
        for ignore, matched in evaluation.ignores.items():
            self._ignores[ignore] = None if matched else self._ignores.get(ignore, model.path)
        if self._recorder:
            self._recorder.add(analysis)
        figures = metrics.figures(analysis)
        result = ModelResult(
            path=model.path,
            format=model.format,
            status="pass",
            metrics=records.metrics(figures),
            incomplete=records.incomplete(figures),
            assumptions=tuple(analysis.assumptions),
            budgets=tuple(evaluation.budgets),
            skipped=tuple(evaluation.skipped),
            findings=tuple(evaluation.findings),
        )
        self._results[model.path] = (
            review.complete(result, standing, model, settings) if review and standing else result
        )

    def _read(self, path: str, settings: Settings, must_read: bool) -> Analysis | None:
        """None for a pointer that is skipped. Downloads spend the owner's quota, so they are the last resort."""
        try:
            return analyse(self._selection, path, settings, self._request._replace(fetch=False))
        except ReadError as error:
            if not (isinstance(error, PointerError) or (must_read and isinstance(error.__cause__, PointerError))):
                raise
            if self._review and not self._recorder and (skipped := self._review.skip_pointer(path, settings)):
                self._results[path] = skipped
                return None
            if not self._request.fetch:
                raise
        return analyse(self._selection, path, settings, self._request)

    def _warn_of_stale_ignores(self) -> None:
        # An ignore may be there for a model that was skipped.
        if any(result.status == "skipped" for result in self._results.values()):
            return
        for (rule, location, glob), path in self._ignores.items():
            if path and location.file in self._selection.whole_configs:
                message = f"the ignore {glob} matched nothing; remove it"
                stale = Finding(rule, "stale-ignore", "warning", glob, message, location=location)
                self._results[path] = replace(self._results[path], findings=(*self._results[path].findings, stale))

    def _judged(self, result: ModelResult) -> ModelResult:
        # What is accepted must pass, even where warnings fail.
        counted = (each for each in result.findings if not (result.accepted and catalogue()[each.rule].needs_base))
        fails = any(finding.severity == "error" or self._request.strict for finding in counted)
        return replace(result, status="fail") if fails and result.status == "pass" else result


def analyse(selection: Selection, path: str, settings: Settings, request: Request) -> Analysis:
    """The model as its settings say to read it. The command line wins over them."""
    tree = selection.tree.fetching(request.fetch)
    model = reading.read(tree, path, request.options(settings))
    asked = request.input_shapes
    if len(selection.models) > 1 or request.in_hook:
        asked = GivenShapes(asked).of(model)
    return loading.analyse(tree, model, {**settings.input_shapes, **asked})
