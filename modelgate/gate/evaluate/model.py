"""This module evaluates one model: it reads the model, relates it to the base, and runs its rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from modelgate.analysis import metrics, records
from modelgate.analysis.analysis import Analysis
from modelgate.config.settings import RuleSetting, Settings
from modelgate.core.errors import (
    ModelgateError,
    NotAModelError,
    OutOfMemoryError,
    PointerError,
    PointerMayBeModelError,
    ReadError,
    UnknownFormatError,
    pointer_behind,
)
from modelgate.core.model import Model, Port
from modelgate.core.read_options import ReadOptions
from modelgate.core.results.check import Change, LimitChange, ModelResult, Skipped
from modelgate.core.results.metrics import Metrics, Side
from modelgate.formats import artifacts, dispatch, loading, manifests
from modelgate.formats.registry import format_named
from modelgate.gate.base.old_model import OldModel, Relation
from modelgate.gate.evaluate.measured import with_measured
from modelgate.gate.evaluate.plan import Plan
from modelgate.gate.evaluate.problems import RuleResult, run_rule
from modelgate.gate.evaluate.rules import run_rules
from modelgate.releases import registry as releases
from modelgate.sources import containers
from modelgate.sources.paths import suffix

if TYPE_CHECKING:
    from modelgate.analysis.compare.snapshot import Snapshot


class Evaluated(NamedTuple):
    """All that is known of one model before it is judged. A forked worker sends it back, so it holds no config."""

    # The path as it was selected.
    path: str
    # The result, which has no findings yet. With neither a result nor an error, the file is not a model.
    result: ModelResult | None = None
    error: ModelgateError | None = None
    # Why a file that was passed over is no model, or is not known to be one.
    passed_over: ReadError | None = None
    rules: Sequence[RuleResult] = ()
    files: frozenset[str] = frozenset()
    inputs: tuple[Port, ...] = ()
    notes: Sequence[str] = ()
    # Whether the change rewrote the baseline with this content, or without this removed model.
    is_in_new_baseline: bool = False
    # The model's snapshot, set only when a baseline is being saved.
    snapshot: Snapshot | None = None
    # The rules that applied to the base's version, and that cannot apply to the model's new format.
    escaped: tuple[LimitChange, ...] = ()

    @property
    def was_read(self) -> bool:
        return bool(self.files)


def evaluate(plan: Plan, path: str) -> Evaluated:
    """Evaluates a selected model. An error in reading it becomes part of the result."""
    try:
        settings = plan.selection.configs.settings_for(path)
        try:
            # Downloads spend the owner's quota, so they are the last resort.
            analysis = _read(plan, settings, fetch=False)
        except PointerError as error:
            return _evaluate_pointer(plan, settings, error, is_model=True)
        except PointerMayBeModelError as error:
            return _evaluate_pointer(plan, settings, error.pointer, is_model=plan.selection.models[path])
        return _evaluate_read(plan, analysis, settings)
    except NotAModelError as error:
        if plan.selection.models[path]:
            return Evaluated(path, error=error)
        if isinstance(error, UnknownFormatError) and plan.pairing.is_changed(path):
            remedy = "Restore it if it is damaged. Else exclude it, or give it an entry with `opaque: true`."
            return Evaluated(path, error=ReadError(path, error.cause, remedy))
        return Evaluated(path, passed_over=error)
    except PointerError as error:
        return _by_recorded_size(plan, path)._replace(error=error)
    except ModelgateError as error:
        return Evaluated(path, error=error)
    except MemoryError:
        return Evaluated(path, error=OutOfMemoryError(path))


def evaluate_removed(plan: Plan, old: OldModel) -> Evaluated:
    """Runs the rules on a model that was deleted. A deleted file that was not a model gives no result."""
    path, rules = old.path, []
    try:
        side = old.outline(fetch=False, measure=plan.request.mode.measures_changes).side()
        is_missed = not releases.is_superseded(plan.selection.tree, path)
    except NotAModelError:
        return Evaluated(path)
    except ReadError:
        side, is_missed = Side(path), False
    if plan.selection.tree.is_file(path) and manifests.is_named(path):
        # A config that was checked by itself now goes with a model.
        return Evaluated(path)
    try:
        settings = plan.selection.configs.settings_for(path)
        if is_missed and side.format and format_named(side.format).is_read:
            _require_not_replaced(plan, path, side.format)
    except ModelgateError as error:
        return Evaluated(path, error=error)
    for setting in settings.rules.values():
        if is_missed and setting.rule.if_removed and setting.is_for(side.format):
            rules.append(run_rule(setting, partial(setting.rule.if_removed, path)))
    result = ModelResult(path, side.format, "pass", change="removed", base=side)
    return Evaluated(path, result, rules=rules, is_in_new_baseline=plan.pairing.is_dropped_from_baseline(old))


def _require_not_replaced(plan: Plan, path: str, format: str) -> None:
    """Raises ReadError if the base's model still has a file, which is now something else."""
    tree = plan.selection.tree
    if not tree.is_file(path) or suffix(path) in containers.SUFFIXES:
        return
    try:
        dispatch.read(tree, path, ReadOptions())
    except NotAModelError as error:
        if not pointer_behind(error):
            raise _replaced(path, format, error.cause) from error


def _require_not_data(model: Model, old: Snapshot) -> None:
    """Raises ReadError if an estimator's pickle now holds only data, such as predictions, under a model's name."""
    from modelgate.analysis.pickle_names import holds_only_data

    if old.contract.tabular and old.path == model.path and (pickle := model.pickle()) and holds_only_data(pickle):
        raise _replaced(model.path, old.format, "its pickle holds only data")


def _replaced(path: str, format: str | None, cause: str) -> ReadError:
    remedy = "Restore it or save it again. If it is meant to be no model, exclude it."
    return ReadError(path, f"the base has a model here ({format}), but now {cause}", remedy)


def _read(plan: Plan, settings: Settings, *, fetch: bool) -> Analysis:
    is_alone = len(plan.selection.models) == 1 and plan.request.mode.shapes_must_fit
    analysis = plan.reads.new(plan.selection.tree, settings, fetch=fetch, is_alone=is_alone)
    if not fetch and any(setting.rule.reads_pickles for setting in settings.rules.values()):
        # A model that is only hashed needs no content but its pickle, so reading that is what reveals a pointer.
        analysis.model.pickle()
    return analysis


def _evaluate_pointer(plan: Plan, settings: Settings, pointer: PointerError, *, is_model: bool) -> Evaluated:
    """Evaluates a model that is only an LFS or DVC pointer.

    An unchanged one is skipped, and any other is downloaded if that is allowed. Raises an error if the content is
    needed and cannot be had.
    """
    path, request = settings.path, plan.request
    if not (request.save_baseline and is_model) and plan.pairing.is_same_pointer(settings):
        return Evaluated(path, _skipped(plan, settings, pointer)) if is_model else Evaluated(path, passed_over=pointer)
    if not (is_model or request.fetch or plan.pairing.is_changed(path)):
        return Evaluated(path, passed_over=pointer)
    if request.fetch:
        try:
            analysis = _read(plan, settings, fetch=True)
        except PointerMayBeModelError as error:
            pointer = error.pointer
        else:
            return _evaluate_read(plan, analysis, settings)
    if is_model:
        raise pointer
    raise ReadError(path, f"it may be a model, but {pointer.cause}", f"{pointer.remedy} If it is none, exclude it.")


def _skipped(plan: Plan, settings: Settings, pointer: PointerError) -> ModelResult:
    path, tree = settings.path, plan.selection.tree
    reason = f"it is a {pointer.system} pointer, and {plan.request.mode.unchanged_pointer}"
    sizes, old = records.known_size(tree, artifacts.at(tree, path).members), plan.pairing.renamed.get(path, path)
    change: Change = "unchanged" if old == path else "renamed"
    skipped = tuple(Skipped(rule, reason) for rule in settings.rules)
    return ModelResult(path, None, "skipped", metrics=sizes, skipped=skipped, change=change, base=Side(old, sizes))


def _by_recorded_size(plan: Plan, path: str) -> Evaluated:
    """Checks a model whose content is unavailable against the size rules, using the sizes that its pointers record."""
    with suppress(ModelgateError):
        tree, settings = plan.selection.tree, plan.selection.configs.settings_for(path)
        settings = settings._replace(rules={name: it for name, it in settings.rules.items() if it.rule.takes_pointers})
        analysis = loading.analyse(tree, dispatch.read(tree, path, ReadOptions(opaque=True)), {})
        rules = [
            rule._replace(problems=[problem for problem in rule.problems if not problem.unchecked], ignores={})
            for rule in run_rules(analysis, settings, plan.pairing.relate(analysis, settings))
        ]
        sizes = Metrics({metrics.RECORDED: analysis.model.file_bytes})
        budgets = tuple(budget for rule in rules for budget in rule.budgets)
        return Evaluated(path, ModelResult(path, None, "error", metrics=sizes, budgets=budgets), rules=rules)
    return Evaluated(path)


def _evaluate_read(plan: Plan, analysis: Analysis, settings: Settings) -> Evaluated:
    model, relation, snapshot = analysis.model, plan.pairing.relate(analysis, settings), None
    if model.seems and relation.comparison and not settings.read_options.opaque:
        _require_not_data(model, relation.comparison.old)
    relation = relation._replace(has_same_files=relation.has_same_files and not plan.request.reads_unchanged)
    if plan.request.save_baseline:
        from modelgate.gate.base import baseline

        snapshot = baseline.to_save(analysis, settings, may_download=plan.request.fetch)
    rules = list(run_rules(analysis, settings, relation))
    figures = metrics.figures(analysis)
    result = ModelResult(
        path=model.path,
        format=model.format,
        status="pass",
        metrics=records.metrics(figures),
        incomplete=records.incomplete(figures),
        assumptions=tuple(analysis.assumptions),
        budgets=tuple(budget for rule in rules for budget in rule.budgets),
        skipped=tuple(skipped for rule in rules for skipped in rule.skipped),
        seems=model.seems,
        notable_skips=tuple(
            skipped.rule
            for rule in rules
            for skipped in rule.skipped
            if rule.is_unanswered or _is_asked_for(settings.rules[rule.rule], model.format, relation)
        ),
    )
    result = _with_change(plan, with_measured(result, [it for rule in rules for it in rule.measured]), relation)
    return Evaluated(
        settings.path,
        result,
        rules=[rule for rule in rules if rule.problems or rule.ignores],
        files=frozenset(model.files),
        inputs=model.inputs or (),
        notes=[*filter(None, [relation.note]), *(f"{model.path}: {note}" for rule in rules for note in rule.notes)],
        is_in_new_baseline=plan.pairing.is_saved_again(analysis, settings),
        snapshot=snapshot,
        escaped=tuple(_escaped(result, settings, relation)),
    )


def _is_asked_for(setting: RuleSetting, format: str, relation: Relation) -> bool:
    # A new model has nothing to be compared with, so nothing is missing.
    if relation.change == "added" and setting.rule.scope == "change":
        return False
    return not (setting.location.in_pack or setting.is_default) and setting.is_for(format)


def _escaped(result: ModelResult, settings: Settings, relation: Relation) -> Iterator[LimitChange]:
    """Yields the rules that applied to the base's version, and that cannot apply to the new version's format."""
    if not (relation.comparison and result.base and result.base.format and result.base.format != result.format):
        return
    for skipped in result.skipped:
        setting, old = settings.rules[skipped.rule], relation.comparison.old.origin
        is_asked = skipped.rule in result.notable_skips or setting.severity == "error"
        # The default pack follows a model into any format, so a rule of it that does not apply loosens nothing.
        # Nor does a rule on pickles, for a format that has none.
        if not is_asked or setting.is_recommended or setting.rule.reads_pickles or setting.rule.scope != "model":
            continue
        # A baseline cannot be asked whether the rule applied, so then it is listed.
        alone = settings._replace(rules={skipped.rule: setting})
        if not (old and any(rule.skipped for rule in run_rules(old, alone, Relation(None)))):
            message = f"{skipped.rule}: no longer applies, since {skipped.reason}"
            formats = result.base.format, result.format
            yield LimitChange("option", skipped.rule, message, *formats, (result.path,), setting.location)


def _with_change(plan: Plan, result: ModelResult, relation: Relation) -> ModelResult:
    base, comparison, diff = relation.base, relation.comparison, None
    if base and not comparison and not relation.no_base:
        base = Side(base.path, result.metrics, result.format, result.incomplete)
    if comparison and not comparison.old.missing and comparison.are_read:
        from modelgate.analysis.compare.result import diff_result

        diff = plan.reads.get(
            comparison, partial(diff_result, comparison, with_values=plan.request.mode.measures_changes)
        )
        diff = replace(diff, behaviour=next((run for run in result.behaviour if run.against == "base"), None))
    return replace(result, change=relation.change, base=base, diff=diff)
