"""Stage 4: what only the whole set of models shows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from modelgate.config.config import Config, TotalEntry
from modelgate.config.settings import RuleSetting, of_total
from modelgate.core.errors import ConfigError, Location, ReadError
from modelgate.core.results.check import Finding, LimitChange, ModelResult, Total, Waiver
from modelgate.formats import reading
from modelgate.gate import accept, coverage
from modelgate.gate.errors import Errors
from modelgate.gate.evaluation import Evaluated
from modelgate.gate.findings import Ignore, answer
from modelgate.gate.pairing import Base, OldModel, Removed
from modelgate.gate.request import Request
from modelgate.gate.selection import Selection
from modelgate.gate.untracked import partly_tracked
from modelgate.rules.rule import Problem


class Whole(NamedTuple):
    # By path. None is judged yet.
    models: tuple[ModelResult, ...]
    # About no one model.
    findings: tuple[Finding, ...]
    limit_changes: tuple[LimitChange, ...]
    notes: tuple[str, ...]
    totals: tuple[Total, ...] = ()
    waivers: tuple[Waiver, ...] = ()


def evaluate_set(
    selection: Selection, base: Base, pairs: Mapping[str, OldModel], evaluated: Sequence[Evaluated], request: Request
) -> Whole:
    errors = Errors(selection.errors)
    for each in evaluated:
        if each.error:
            errors.add(each.path, each.error)
    for incomplete in partly_tracked(selection.tree, evaluated, must_be_staged=request.changed is not None):
        errors.add(incomplete.path, incomplete)
    results = {each.result.path: each.result for each in evaluated if each.result}
    claimed = set(_claimed(selection, evaluated))
    passed_over = {each.path for each in evaluated if not (each.result or each.error)}
    for gone in base.removed({*results, *errors, *claimed}, passed_over):
        with errors.guard(gone.side.path):
            results[gone.side.path] = _removed(selection, gone, request)
    unseen = coverage.survey(selection, base, evaluated, {*results, *errors, *claimed})
    errors.update(unseen.errors)
    mistakes = [error for error in errors.values() if isinstance(error, ConfigError)]
    if errors and not results and len(mistakes) == len(errors):
        raise ConfigError.joined(mistakes)
    # An ignore may be there for a model that was not read.
    if not errors and all(result.status != "skipped" for result in results.values()):
        for path, finding in _stale_ignores(evaluated, selection.whole_configs):
            results[path] = replace(results[path], findings=(*results[path].findings, finding))
    unreadable = {path for path, error in errors.items() if isinstance(error, ReadError) and path in pairs}
    for path, error in errors.items():
        change = pairs[path].change_if_unreadable() if path in unreadable else None
        known = results.get(path)
        blank = known if known and known.status == "error" else ModelResult(path, None, "error")
        results[path] = replace(blank, error=str(error), change=change)
    models = tuple(results[path] for path in sorted(results.keys() - claimed))
    compared = [each.path for each in models if each.change or each.format or each.path in unreadable]
    removed = {each.path for each in models if each.change == "removed"}
    loosened, notes = base.loosened({path: pairs[path].path if path in pairs else path for path in compared}, removed)
    findings = [*_by_set_rules(each for each in evaluated if each.path not in claimed)]
    findings += _without_base(evaluated, request.lacks_base) if request.lacks_base else ()
    notes = [*(note for each in evaluated for note in each.notes), *notes, *selection.notes, *unseen.notes]
    escaped = (change for each in evaluated for change in each.escaped)
    return Whole(models, (*findings, *unseen.findings), (*loosened, *escaped), tuple(notes))


def totals_due(whole: Whole, selection: Selection) -> tuple[Whole, list[tuple[Config, TotalEntry]]]:
    """Returns the totals that the run touches, and the run with any config of theirs that cannot be read."""
    paths = [side.path for each in whole.models for side in (each, each.base) if side]
    due: dict[tuple[Location, str], tuple[Config, TotalEntry]] = {}
    errors = Errors()
    for path in (*paths, *selection.whole_configs):
        with errors.guard(path):
            for config in selection.configs.with_totals(path):
                for total in config.totals:
                    if path == config.path or total.covers(path):
                        due[total.location, total.name] = config, total
    broken = (ModelResult(path, None, "error", str(error)) for path, error in errors.items() if path not in paths)
    return whole._replace(models=(*whole.models, *broken)), list(due.values())


def _claimed(selection: Selection, evaluated: Sequence[Evaluated]) -> Iterator[str]:
    """Yields the files that turned out to be part of another model. Naming a model as data does not excuse it."""
    models = {each.path for each in evaluated if each.result and each.result.format}
    for each in evaluated:
        for file in each.files - {each.path, each.result.path} if each.result and each.settings else ():
            is_own = file in models or (file in selection.models and reading.is_certain(selection.tree, file))
            if not is_own or (each.settings and each.settings.reads(file)):
                yield file


def _removed(selection: Selection, gone: Removed, request: Request) -> ModelResult:
    side = gone.side
    settings, findings = selection.configs.settings_for(side.path), list[Finding]()
    is_missed = gone.was_readable and not any(
        each.is_superseded(selection.tree, side.path) for each in reading.layouts()
    )
    for setting in settings.rules.values():
        if is_missed and setting.rule.if_removed and setting.is_for(side.format):
            findings += answer(setting, partial(setting.rule.if_removed, side.path)).findings
    result = ModelResult(side.path, side.format, "pass", findings=tuple(findings), change="removed", base=side)
    return accept.apply(result, settings, lambda: [accept.REMOVED], request, gone.is_accepted)


def _without_base(evaluated: Sequence[Evaluated], reason: str) -> Iterator[Finding]:
    """Yields a finding for each line of a config that sets a base rule, which a run without its base cannot answer."""
    asked: dict[tuple[str, Location], RuleSetting] = {}
    for settings in (each.settings for each in evaluated if each.settings):
        in_totals = (
            rule for total in settings.config.totals if total.covers(settings.path) for rule in of_total(total)
        )
        own = (each for each in (*settings.rules.values(), *in_totals) if each.rule.scope == "change")
        asked |= {(setting.rule.name, setting.location): setting for setting in own if not setting.is_default}
    problem = Problem(f"there is no base: {reason}", None, ("Name one, as in `--base origin/main`.",), unchecked=True)
    for setting in asked.values():
        yield from answer(setting, lambda: [problem]).findings


def _stale_ignores(evaluated: Sequence[Evaluated], configs: frozenset[str]) -> Iterator[tuple[str, Finding]]:
    """Yields each `ignore` that matched nothing, with the first model that it applied to."""
    first: dict[Ignore, str] = {}
    for each in evaluated:
        if each.result:
            first |= {ignore: each.result.path for ignore in each.ignores if ignore not in first}
    used = {ignore for each in evaluated for ignore, matched in each.ignores.items() if matched}
    for ignore, path in first.items():
        if ignore not in used and ignore.location.file in configs:
            message = f"the ignore {ignore.glob} matched nothing; remove it"
            yield path, Finding(ignore.rule, "stale-ignore", "warning", ignore.glob, message, location=ignore.location)


def _by_set_rules(evaluated: Iterable[Evaluated]) -> Iterator[Finding]:
    """A rule's set is the models that one line of a config turns it on for."""
    sets: dict[tuple[str, Location], tuple[RuleSetting, list[ModelResult]]] = {}
    for each in evaluated:
        for name, setting in each.settings.rules.items() if each.settings else ():
            if setting.rule.scope == "set" and each.result and setting.is_for(each.result.format):
                sets.setdefault((name, setting.location), (setting, []))[1].append(each.result)
    for setting, models in sets.values():
        yield from answer(setting, partial(setting.rule.check, models, **setting.arguments)).findings
