"""This module evaluates a whole run: each model, and then the totals and the rules about sets of models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from modelgate.config import dependencies
from modelgate.config.settings import RuleSetting
from modelgate.core.errors import ConfigError, Location, ReadError
from modelgate.core.results.check import Finding, LimitChange, ModelResult, Total
from modelgate.formats import dispatch
from modelgate.gate.base.open_bases import OpenBases
from modelgate.gate.errors import Errors
from modelgate.gate.evaluate import coverage, totals, visiting
from modelgate.gate.evaluate.model import Evaluated
from modelgate.gate.evaluate.plan import Plan
from modelgate.gate.evaluate.problems import Ignore, run_rule
from modelgate.gate.evaluate.untracked import partly_tracked
from modelgate.gate.select.totals import DueTotal
from modelgate.rules.rule import Problem


class Evaluation(NamedTuple):
    """All that one plan found, before any severity is settled."""

    plan: Plan
    # The models, sorted, by the path that the report lists each under. Each has a result.
    models: Mapping[str, Evaluated]
    # The problems that are about no single model: those of rules, and modelgate's own warnings.
    problems: Sequence[tuple[RuleSetting, Problem]]
    warnings: Sequence[Finding]
    totals: Sequence[tuple[DueTotal, Total]]
    limit_changes: Sequence[LimitChange]
    notes: Sequence[str]


def evaluate_run(plans: Sequence[Plan], opened: OpenBases) -> list[Evaluation]:
    visits = visiting.visit_present(plans, opened)
    listings = [_Listing(plan, visited.evaluated) for plan, visited in zip(plans, visits, strict=True)]
    visiting.visit_gone(plans, visits, [listing.paths for listing in listings], opened)
    return [_evaluate_set(listing, visited, opened) for listing, visited in zip(listings, visits, strict=True)]


class _Listing:
    """The models and the errors that the report will list for one plan."""

    def __init__(self, plan: Plan, evaluated: Sequence[Evaluated]) -> None:
        self.plan, self.errors, self.models = plan, Errors(plan.selection.errors), dict[str, Evaluated]()
        self.add(evaluated)
        for incomplete in partly_tracked(plan.selection, evaluated, must_be_staged=plan.request.changed is not None):
            self.errors.add(incomplete.path, incomplete)
        self.claimed = set(self._claimed(evaluated))

    @property
    def paths(self) -> set[str]:
        return {*self.models, *self.errors, *self.claimed}

    def add(self, evaluated: Sequence[Evaluated]) -> None:
        for model in evaluated:
            if model.error:
                self.errors.add(model.path, model.error)
            if model.result:
                self.models[model.result.path] = model

    def finish(self) -> dict[str, Evaluated]:
        """Returns the run's models by path, adding an entry for each unreadable one.

        Raises ConfigError if there is nothing but config errors.
        """
        mistakes = [error for error in self.errors.values() if isinstance(error, ConfigError)]
        if self.errors and not self.models and len(mistakes) == len(self.errors):
            raise ConfigError.joined(mistakes)
        models, selection = dict(self.models), self.plan.selection
        for path, error in self.errors.items():
            # A pointer's recorded size may have been checked all the same.
            known = models[path] if path in models and models[path].error else Evaluated(path)
            result = replace(known.result or ModelResult(path, None, "error"), error=str(error))
            if isinstance(error, ReadError) and (path in selection.models or path in selection.errors):
                result = replace(result, change=self.plan.pairing.change_if_unreadable(path))
            models[path] = known._replace(result=result, error=error)
        return {path: models[path] for path in sorted(models.keys() - self.claimed)}

    def _claimed(self, evaluated: Sequence[Evaluated]) -> Iterator[str]:
        """Yields the files to drop from the report because they turned out to be another model's data.

        A file that is a model in its own right stays, even if another names it as data.
        """
        selection, read = self.plan.selection, {model.path for model in evaluated if model.was_read}
        for model in evaluated:
            for file in model.files - {model.path, model.result and model.result.path}:
                is_own = file in read or (file in selection.models and dispatch.is_certain(selection.tree, file))
                if not is_own or dependencies.is_named(
                    selection.tree, selection.configs.settings_for(model.path), file
                ):
                    yield file


def _evaluate_set(listing: _Listing, visited: visiting.Visited, opened: OpenBases) -> Evaluation:
    plan = listing.plan
    listing.add(visited.removed)
    unseen = coverage.survey(plan, visited.evaluated, listing.paths)
    listing.errors.update(unseen.errors)
    listing.errors.update({path: error for path, error in plan.totals.errors.items() if path not in listing.errors})
    models = listing.finish()
    # An ignore may be there for a model that was not read.
    if all(model.result and model.result.status == "pass" for model in models.values()):
        models |= _with_stale_ignores(plan, models)
    loosened, notes = _loosened(plan, models)
    notes = [*(note for model in visited.evaluated for note in model.notes), *opened.notes, *notes]
    notes += (*plan.selection.notes, *unseen.notes)
    reported = {
        side.path for model in models.values() if model.result for side in (model.result, model.result.base) if side
    }
    reported |= plan.selection.whole_configs
    added_up = []
    for due in (due for due in plan.totals.due if not reported.isdisjoint(due.touched_by)):
        total, more = totals.add_up(plan, due, visited.measured, visited.left.get(due, ()))
        added_up += [(due, total)] if total else []
        notes += more
    problems = [*_by_set_rules(plan, models), *_without_base(plan, models)]
    escaped = [change for model in visited.evaluated for change in model.escaped]
    return Evaluation(plan, models, problems, unseen.findings, added_up, [*loosened, *escaped], notes)


def _loosened(plan: Plan, models: Mapping[str, Evaluated]) -> tuple[list[LimitChange], list[str]]:
    """Returns the settings that the change made less strict, and notes on configs that could not be compared."""
    if plan.pairing.commit is None:
        return [], []
    from modelgate.gate.base import loosening

    old_paths, removed = {}, set()
    for path, model in models.items():
        is_model = model.result and (model.result.change or model.result.format)
        if (is_model or path in plan.selection.models) and not plan.pairing.submodule_around(path):
            old_paths[path] = plan.pairing.renamed.get(path, path)
        if model.result and model.result.change == "removed":
            removed.add(path)
    survey = loosening.Loosening(plan.pairing.commit, plan.selection, plan.request.strict)
    doubts = {(rule.rule, glob) for model in models.values() for rule in model.rules for glob in rule.ignored_doubts}
    return survey.run(old_paths, removed, doubts), survey.notes


def _with_stale_ignores(plan: Plan, models: Mapping[str, Evaluated]) -> dict[str, Evaluated]:
    """Returns the models that get a warning about an `ignore` that matched nothing: the first model of each."""
    first, used, warned = dict[Ignore, str](), set[Ignore](), dict[str, Evaluated]()
    for path, model in models.items():
        for ignore, matched in (item for rule in model.rules for item in rule.ignores.items()):
            settings = plan.selection.configs.settings_for(model.path)
            # What a base rule ignores only shows up in some changes.
            if ignore.location.file == settings.config.path and settings.rules[ignore.rule].rule.scope == "model":
                first.setdefault(ignore, path)
                used |= {ignore} if matched else set()
    for ignore, path in first.items():
        model = warned.get(path, models[path])
        if model.result and ignore not in used and ignore.location.file in plan.selection.whole_configs:
            message = f"the ignore {ignore.glob} matched nothing; remove it"
            stale = Finding(ignore.rule, "stale-ignore", "warning", ignore.glob, message, location=ignore.location)
            warned[path] = model._replace(result=replace(model.result, findings=(*model.result.findings, stale)))
    return warned


def _settings_of_read(plan: Plan, models: Mapping[str, Evaluated]) -> Iterator[tuple[RuleSetting, ModelResult]]:
    """Yields each model that was read, paired with each of its rule settings."""
    for model in models.values():
        if model.was_read and model.result:
            yield from (
                (setting, model.result) for setting in plan.selection.configs.settings_for(model.path).rules.values()
            )


def _by_set_rules(plan: Plan, models: Mapping[str, Evaluated]) -> Iterator[tuple[RuleSetting, Problem]]:
    """Runs the rules that judge several models together, once for each config line that turns such a rule on."""
    sets: dict[tuple[str, Location], tuple[RuleSetting, list[ModelResult]]] = {}
    for setting, result in _settings_of_read(plan, models):
        if setting.rule.scope == "set" and setting.is_for(result.format):
            sets.setdefault((setting.rule.name, setting.location), (setting, []))[1].append(result)
    for setting, results in sets.values():
        found = run_rule(setting, partial(setting.rule.check, results, **setting.arguments))
        yield from ((setting, problem) for problem in found.problems)


def _without_base(plan: Plan, models: Mapping[str, Evaluated]) -> list[tuple[RuleSetting, Problem]]:
    """Returns a problem for each config line that sets a rule on changes, if no base commit could be found."""
    if not (reason := plan.request.lacks_base):
        return []
    settings = [setting for setting, _ in _settings_of_read(plan, models)]
    settings += (setting for due in plan.totals.due for setting, _ in due.limits)
    asked = {(it.rule.name, it.location): it for it in settings if it.rule.scope == "change" and not it.is_default}
    problem = Problem(f"there is no base: {reason}", None, ("Name one, as in `--base origin/main`.",), unchecked=True)
    return [(setting, problem) for setting in asked.values()]
