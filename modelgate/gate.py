"""The engine: settings and models in, a report out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from modelgate import inspection, loading, progress, readers
from modelgate.analysis.metrics import Analysis, InputShapes
from modelgate.config import settings as config_settings
from modelgate.config.finder import Configs
from modelgate.config.settings import Settings
from modelgate.errors import ConfigError, ModelgateError, NotAModelError
from modelgate.evaluation import Evaluation
from modelgate.files.disk import DiskTree
from modelgate.files.tree import normalize
from modelgate.model import ReadOptions
from modelgate.results.check import CheckResult, Finding, Location, ModelResult
from modelgate.rules.rule import Target
from modelgate.selection import Selection


class Request(NamedTuple):
    """What the command line or the API adds to the config."""

    config: str | None = None
    strict: bool = False
    read_options: ReadOptions = ReadOptions()
    input_shapes: InputShapes = {}


def select(paths: Iterable[str], request: Request) -> Selection:
    tree = DiskTree()
    selection = Selection(tree, Configs(tree, request.config))
    for path in paths:
        with selection.guard(path):
            selection.add_typed(normalize(path))
    return selection


def check(paths: list[str], request: Request) -> CheckResult:
    result = Gate(select(paths, request), request).run()
    if not result.models:
        where = "the current folder" if paths == ["."] else ", ".join(paths)
        raise ModelgateError(
            f"nothing to check: no model was found in {where}. "
            "What git ignores or the config excludes is passed over: name such a model, or give it a `models` entry."
        )
    return result


class Gate:
    def __init__(self, selection: Selection, request: Request) -> None:
        self._selection, self._request = selection, request
        self._results: dict[str, ModelResult] = {}
        # Files that turned out to be part of a model, and that model.
        self._claimed: dict[str, str] = {}
        # For each `ignore`, the first model that it applied to; None once it has matched.
        self._ignores: dict[tuple[str, Location, str], str | None] = {}

    def run(self) -> CheckResult:
        selection = self._selection
        models = sorted(selection.models.items())
        with progress.track("checking", len(models)) as advance:
            for path, must_read in models:
                with selection.guard(path):
                    self._check(path, must_read)
                advance(1)
        errors = selection.errors
        if errors and not self._results and all(isinstance(error, ConfigError) for error in errors.values()):
            raise ConfigError(*(message for error in errors.values() for message in error.args))
        if not errors:
            self._warn_of_stale_ignores()
        results = self._results | {path: ModelResult(path, None, "error", str(error)) for path, error in errors.items()}
        kept = [self._judged(results[path]) for path in sorted(results) if self._claimed.get(path, path) == path]
        statuses = {result.status for result in kept}
        return CheckResult("error" if "error" in statuses else "fail" if "fail" in statuses else "pass", tuple(kept))

    def _check(self, path: str, must_read: bool) -> None:
        settings = config_settings.for_model(self._selection.configs.for_path(path), path)
        try:
            analysis = analyse(self._selection, path, settings, self._request)
        except NotAModelError:
            if must_read:
                raise
            return
        model = analysis.model
        self._claimed.update({file: model.path for file in model.files if file != path})
        enabled = {name: setting.arguments for name, setting in settings.rules.items()}
        evaluation = Evaluation(Target(analysis, enabled, settings.sample_inputs), settings)
        for ignore, matched in evaluation.ignores.items():
            self._ignores[ignore] = None if matched else self._ignores.get(ignore, model.path)
        figures = analysis.figures()
        self._results[model.path] = ModelResult(
            path=model.path,
            format=model.format,
            status="pass",
            metrics=inspection.metrics(figures),
            incomplete=inspection.incomplete(figures),
            assumptions=tuple(analysis.assumptions),
            budgets=tuple(evaluation.budgets),
            skipped=tuple(evaluation.skipped),
            findings=tuple(evaluation.findings),
        )

    def _warn_of_stale_ignores(self) -> None:
        for (rule, location, glob), path in self._ignores.items():
            if path and location.file in self._selection.whole_configs:
                message = f"the ignore {glob} matched nothing; remove it"
                stale = Finding(rule, "stale-ignore", "warning", glob, message, location=location)
                self._results[path] = replace(self._results[path], findings=(*self._results[path].findings, stale))

    def _judged(self, result: ModelResult) -> ModelResult:
        fails = any(finding.severity == "error" or self._request.strict for finding in result.findings)
        return replace(result, status="fail") if fails and result.status == "pass" else result


def analyse(selection: Selection, path: str, settings: Settings, request: Request) -> Analysis:
    """The model as its settings say to read it. The command line wins over them."""
    options = zip(request.read_options, settings.read_options, strict=True)
    model = readers.read(
        selection.tree, path, ReadOptions._make(own if asked is None else asked for asked, own in options)
    )
    asked: Mapping[str, tuple[int, ...]] = request.input_shapes
    if len(selection.models) > 1:
        # Among several models, a shape on the command line is for those that have the input.
        asked = {name: sizes for name, sizes in asked.items() if any(name in port.names for port in model.inputs or ())}
    return loading.analyse(model, {**settings.input_shapes, **asked})
