"""Stage 3: reading one model, and running its rules."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from modelgate.analysis import companions, metrics, records
from modelgate.analysis.analysis import Analysis
from modelgate.config.settings import RuleSetting, Settings
from modelgate.core import display
from modelgate.core.errors import (
    ModelgateError,
    NotAModelError,
    NotApplicableError,
    OutOfMemoryError,
    PointerError,
    ReadError,
    UnknownFormatError,
)
from modelgate.core.model import Port, ReadOptions
from modelgate.core.results.check import Change, LimitChange, ModelResult, Skipped
from modelgate.core.results.diff import Behaviour, Side
from modelgate.core.results.metrics import Metrics
from modelgate.formats import artifacts, loading, reading
from modelgate.gate import accept
from modelgate.gate.findings import Answer, Ignore, answer
from modelgate.gate.pairing import WORTH_A_DOWNLOAD, OldModel, Relation
from modelgate.gate.request import Request
from modelgate.gate.selection import Selection
from modelgate.rules.rule import Outcome, Problem, Target
from modelgate.sources import content, session

if TYPE_CHECKING:
    from modelgate.analysis.compare.snapshot import SavedAnswers, Snapshot


class Evaluated(NamedTuple):
    # As it was selected.
    path: str
    # With neither of these, the file was passed over: it is not a model.
    result: ModelResult | None = None
    error: ModelgateError | None = None
    # Why a file that was passed over is no model, or is not known to be one.
    passed_over: ReadError | None = None
    settings: Settings | None = None
    files: frozenset[str] = frozenset()
    inputs: tuple[Port, ...] = ()
    # Whether each `ignore` of the config's own matched.
    ignores: Mapping[Ignore, bool] = {}
    notes: Sequence[str] = ()
    # Only for a baseline that is being saved.
    snapshot: Snapshot | None = None
    escaped: tuple[LimitChange, ...] = ()


def analyse(selection: Selection, path: str, request: Request, settings: Settings | None = None) -> Analysis:
    """Reads a model as its settings say. The command line wins over them."""
    settings, tree = settings or selection.configs.settings_for(path), selection.tree.fetching(request.fetch)
    model, asked = reading.read(tree, path, request.options(settings)), request.input_shapes
    if len(selection.models) > 1 or not request.mode.shapes_must_fit:
        asked = loading.shapes_for(model, asked)
    return loading.analyse(tree, model, {**settings.input_shapes, **asked}, settings.setup)


def evaluate(selection: Selection, path: str, old: OldModel, request: Request) -> Evaluated:
    must_read = selection.models[path]
    try:
        settings = selection.configs.settings_for(path)
        try:
            # Downloads spend the owner's quota, so they are the last resort.
            analysis = analyse(selection, path, request._replace(fetch=False), settings)
            if any(setting.rule.reads_pickles for setting in settings.rules.values()):
                analysis.model.pickle()
        except ReadError as error:
            pointer = error.__cause__ if isinstance(error, NotAModelError) else error
            if not isinstance(pointer, PointerError):
                raise
            is_model = must_read or pointer is error
            if (not request.save_baseline or not is_model) and old.is_same_pointer(settings):
                if not is_model:
                    return Evaluated(path, passed_over=pointer)
                return Evaluated(path, _skipped(selection, settings, old, pointer, request))
            if not (is_model or request.fetch or old.is_changed()):
                return Evaluated(path, passed_over=pointer)
            analysis = _fetched(selection, path, request, settings, pointer, is_model)
        return _evaluated(analysis, settings, old, request)
    except NotAModelError as error:
        if must_read:
            return Evaluated(path, error=error)
        if isinstance(error, UnknownFormatError) and old.is_changed():
            remedy = "Restore it if it is damaged. Else exclude it, or give it an entry with `opaque: true`."
            return Evaluated(path, error=ReadError(path, error.cause, remedy))
        return Evaluated(path, passed_over=error)
    except PointerError as error:
        return Evaluated(path, _by_recorded_size(selection, path, old, request), error)
    except ModelgateError as error:
        return Evaluated(path, error=error)
    except MemoryError:
        return Evaluated(path, error=OutOfMemoryError(path))


def _by_recorded_size(selection: Selection, path: str, old: OldModel, request: Request) -> ModelResult | None:
    """A model whose content cannot be had is an error, but its pointers may already break a budget."""
    with contextlib.suppress(ModelgateError):
        settings = selection.configs.settings_for(path)
        rules = {name: each for name, each in settings.rules.items() if name in ("max-file-bytes", "max-growth")}
        settings = settings._replace(rules=rules)
        unread = reading.read(selection.tree, path, ReadOptions(opaque=True))
        analysis = loading.analyse(selection.tree, unread, {})
        answers = list(run_rules(analysis, settings, old.relate(analysis, settings), old))
        findings = tuple(it for each in answers for it in each.findings if it.kind == "violation")
        sizes = Metrics({"file_bytes": unread.file_bytes})
        budgets = tuple(budget for each in answers for budget in each.budgets)
        return ModelResult(path, None, "error", metrics=sizes, budgets=budgets, findings=findings)
    return None


def _fetched(
    selection: Selection, path: str, request: Request, settings: Settings, pointer: PointerError, is_model: bool
) -> Analysis:
    if request.fetch:
        try:
            return analyse(selection, path, request, settings)
        except NotAModelError as error:
            if not isinstance(error.__cause__, PointerError):
                raise
            pointer = error.__cause__
    if is_model:
        raise pointer
    raise ReadError(path, f"it may be a model, but {pointer.cause}", f"{pointer.remedy} If it is none, exclude it.")


def _skipped(
    selection: Selection, settings: Settings, old: OldModel, pointer: PointerError, request: Request
) -> ModelResult:
    path, reason = settings.path, f"it is a {pointer.system} pointer, and {request.mode.unchanged_pointer}"
    sizes = records.known_size(selection.tree, artifacts.at(selection.tree, path).members)
    change: Change = "unchanged" if old.path == path else "renamed"
    skipped = tuple(Skipped(rule, reason) for rule in settings.rules)
    return ModelResult(path, None, "skipped", metrics=sizes, skipped=skipped, change=change, base=Side(old.path, sizes))


def _evaluated(analysis: Analysis, settings: Settings, old: OldModel, request: Request) -> Evaluated:
    model, relation, snapshot = analysis.model, old.relate(analysis, settings), None
    relation = relation._replace(has_same_files=relation.has_same_files and not request.reads_unchanged)
    if request.save_baseline:
        from modelgate.analysis.compare.capture import capture

        digest, kept = content.digest(analysis.tree, model.files), _answers_to_keep(analysis, settings)
        has_values = request.fetch or not content.to_download(analysis.tree, model.files)
        snapshot = analysis.once(capture) if has_values else capture(analysis, digests=False)
        snapshot = replace(snapshot, digest=digest, answers=kept, origin=None, sources=())
    answers = list(run_rules(analysis, settings, relation, old))
    figures = metrics.figures(analysis)
    result = ModelResult(
        path=model.path,
        format=model.format,
        status="pass",
        metrics=records.metrics(figures),
        incomplete=records.incomplete(figures),
        assumptions=tuple(analysis.assumptions),
        budgets=tuple(budget for each in answers for budget in each.budgets),
        skipped=tuple(skipped for each in answers for skipped in each.skipped),
        findings=tuple(finding for each in answers for finding in each.findings),
        seems=model.seems,
        behaviour=_fullest([behaviour for each in answers for behaviour in each.behaviour]),
        notable_skips=tuple(
            skip.rule
            for each in answers
            for skip in each.skipped
            if each.is_unanswered or _is_asked_for(settings.rules[skip.rule], model.format)
        ),
    )
    result = accept.apply(
        _related(result, relation, request),
        settings,
        partial(content.digests, analysis.tree, model.files),
        request,
        relation.is_accepted,
        partial(companions.digests, analysis),
    )
    ignores = {
        ignore: matched
        for each in answers
        for ignore, matched in each.ignores.items()
        # What a base rule ignores only shows up in some changes.
        if ignore.location.file == settings.config.path and settings.rules[ignore.rule].rule.scope == "model"
    }
    files, inputs = frozenset(model.files), model.inputs or ()
    notes = [*filter(None, [relation.note]), *(f"{model.path}: {note}" for each in answers for note in each.notes)]
    escaped = tuple(_escaped(result, settings, old))
    return Evaluated(settings.path, result, None, None, settings, files, inputs, ignores, notes, snapshot, escaped)


def _is_asked_for(setting: RuleSetting, format: str) -> bool:
    return not (setting.location.in_pack or setting.is_default) and setting.is_for(format)


def _escaped(result: ModelResult, settings: Settings, old: OldModel) -> Iterator[LimitChange]:
    """Yields the rules that held the base's version, and that cannot apply to the new one's format."""
    asked = (
        each
        for each in result.skipped
        if each.rule in result.notable_skips or settings.rules[each.rule].severity == "error"
    )
    # The default pack follows a model into any format, so nothing is loosened where one of its rules does not apply.
    chosen = (each for each in asked if not settings.rules[each.rule].is_recommended)
    skipped = [each for each in chosen if settings.rules[each.rule].rule.scope == "model"]
    if not (skipped and result.base and result.base.format and result.base.format != result.format):
        return
    # A baseline cannot be asked, so then each is listed.
    with contextlib.suppress(ReadError):
        before = settings._replace(rules={each.rule: settings.rules[each.rule] for each in skipped})
        answers = run_rules(old.read(settings), before, Relation(None), old)
        skipped = [each for each, had in zip(skipped, answers, strict=True) if not had.skipped]
    for each in skipped:
        message = f"{each.rule}: no longer applies, since {each.reason}"
        location = settings.rules[each.rule].location
        yield LimitChange("option", each.rule, message, result.base.format, result.format, (result.path,), location)


def _answers_to_keep(analysis: Analysis, settings: Settings) -> SavedAnswers | None:
    asks = (each.rule.keeps_answers and each.rule.keeps_answers(**each.arguments) for each in settings.rules.values())
    if "sample-inputs" not in settings.options or not any(asks):
        return None
    from modelgate.analysis.behaviour.trial import Trial

    return Trial(analysis, settings.options["sample-inputs"], settings.options.get("sample-labels")).to_save()


def _fullest(found: Sequence[Behaviour]) -> tuple[Behaviour, ...]:
    """Keeps one for each thing that the model was run against. What it did by itself is part of any of them."""
    ranked = sorted(found, key=lambda each: (bool(each.explanation or each.diverges_at), len(each.outputs)))
    by_other = {each.against: each for each in ranked}
    return tuple(each for against, each in by_other.items() if against or len(by_other) == 1)


def _related(result: ModelResult, relation: Relation, request: Request) -> ModelResult:
    base, comparison, diff = relation.base, relation.comparison, None
    if base and not comparison and not relation.no_base:
        base = Side(base.path, result.metrics, result.format, result.incomplete)
    if comparison and not comparison.old.missing and comparison.are_read:
        from modelgate.analysis.compare.result import diff_result

        diff = diff_result(comparison, with_values=request.mode.measures_changes)
        diff = replace(diff, behaviour=next((each for each in result.behaviour if each.against == "base"), None))
    return replace(result, change=relation.change, base=base, diff=diff)


def run_rules(analysis: Analysis, settings: Settings, relation: Relation, old: OldModel) -> Iterator[Answer]:
    format = analysis.model.format
    enabled = {name: setting.arguments for name, setting in settings.rules.items() if setting.is_for(format)}
    target = Target(
        analysis,
        enabled,
        settings.options,
        relation.comparison,
        partial(old.read, settings),
        relation.no_base,
        partial(_read_other, analysis),
        frozenset(name for name in enabled if settings.rules[name].severity == "error"),
    )
    for setting in settings.rules.values():
        if not setting.is_for(format):
            yield Answer(
                skipped=[Skipped(setting.rule.name, f"it is only for {', '.join(setting.formats or ['no format'])}")]
            )
        elif setting.rule.reads_values and setting.is_default and (unread := _left_unread(analysis, setting, relation)):
            yield unread
        elif setting.rule.scope == "model" or (setting.rule.scope == "change" and relation.comparison):
            yield answer(setting, partial(_check, target, setting))
        elif setting.rule.scope == "change" and relation.no_base:
            yield Answer(skipped=[Skipped(setting.rule.name, relation.no_base)])


def _left_unread(analysis: Analysis, setting: RuleSetting, relation: Relation) -> Answer | None:
    """Returns the skip of a default rule that reads values, if they are unchanged or would take a download."""
    size = content.to_download(analysis.tree, analysis.model.files)
    if relation.has_same_files:
        reason = "its values are the base's"
    elif size and not (session.current().fetch and size <= WORTH_A_DOWNLOAD):
        remedy = "pass `--fetch`" if size <= WORTH_A_DOWNLOAD else "set the rule in the config, and pass `--fetch`"
        reason = f"its values are at a URL; to download their {display.size(size)}, {remedy}"
    else:
        return None
    # An ignore may be there for the values that were not read.
    ignores = {Ignore(setting.rule.name, glob.location, glob.text): True for glob in setting.ignore}
    is_unanswered = not relation.has_same_files and analysis.format.is_read
    return Answer(skipped=[Skipped(setting.rule.name, reason)], ignores=ignores, is_unanswered=is_unanswered)


def _read_other(analysis: Analysis, path: str) -> Analysis:
    return loading.load(analysis.tree, path, ReadOptions())


def _check(target: Target, setting: RuleSetting) -> Outcome:
    if not (target.analysis.format.is_read or setting.rule.takes_unread):
        raise NotApplicableError("the model is not read")
    if setting.rule.needs:
        target.require_graph()
    yield from setting.rule.check(target, **setting.arguments)
    if setting.rule.needs == "operators":
        dialect = target.analysis.dialect
        if unknown := [kind for kind in target.model.op_counts if dialect.describe_type(kind).family == "unknown"]:
            message = f"modelgate does not know what these operators do: {display.listing(unknown)}"
            yield Problem(f"{message}; upgrade it, or turn the rule off", "unknown-operators", unchecked=True)
