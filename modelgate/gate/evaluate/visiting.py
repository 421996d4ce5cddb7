"""This module visits the models one at a time, so that each is read once for all plans and totals that need it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from modelgate.core import cpu_count, progress
from modelgate.core.errors import ModelgateError
from modelgate.core.results.metrics import Side
from modelgate.core.setup import Setup
from modelgate.gate.base.open_bases import OpenBases
from modelgate.gate.evaluate import totals
from modelgate.gate.evaluate.model import Evaluated, evaluate, evaluate_removed
from modelgate.gate.evaluate.plan import Plan
from modelgate.gate.select.totals import DueTotal
from modelgate.sources.urls import is_url

# With fewer models than this for each worker, starting the worker costs more than it saves.
_MODELS_PER_WORKER = 16
_Visit = list[tuple[Evaluated | None, totals.MemberFigures | None]]


class Visited(NamedTuple):
    """The models and the total members that were evaluated for one plan."""

    evaluated: list[Evaluated]
    measured: dict[str, totals.MemberFigures]
    removed: list[Evaluated]
    # The base's figures of the models that have left each total.
    left: dict[DueTotal, list[Side]]


def visit_present(plans: Sequence[Plan], opened: OpenBases) -> list[Visited]:
    """Runs the rules on the models on disk, and measures those that count towards a summed budget."""

    def visit(path: str) -> _Visit:
        _begin(plans, path, opened)
        return [
            (
                evaluate(plan, path) if path in plan.selection.models else None,
                totals.measure(plan, path) if path in plan.totals.members else None,
            )
            for plan in plans
        ]

    paths = sorted({path for plan in plans for path in (*plan.selection.models, *plan.totals.members)})
    found = [Visited([], {}, [], {}) for _ in plans]
    with progress.track("checking", len(paths)) as advance:
        for path, results in zip(paths, _spread(visit, paths, plans, opened), strict=True):
            for visited, (evaluated, measured) in zip(found, results, strict=True):
                visited.evaluated.extend([evaluated] if evaluated else [])
                visited.measured.update({path: measured} if measured else {})
            advance(1)
    return found


def visit_gone(plans: Sequence[Plan], found: Sequence[Visited], present: Sequence[set[str]], opened: OpenBases) -> None:
    """Adds the deleted models to the results. `present` has, for each config, the paths that the report lists."""
    removed, left = [], []
    for plan, visited, listed in zip(plans, found, present, strict=True):
        passed_over = {model.path for model in visited.evaluated if not (model.result or model.error)}
        removed.append({old.path: old for old in plan.pairing.removed(listed, passed_over)})
        left.append(totals.gone_members(plan))
    for path in sorted({path for paths in removed for path in paths}.union(*left)):
        _begin(plans, path, opened)
        for plan, visited, own_removed, own_left in zip(plans, found, removed, left, strict=True):
            if path in own_removed:
                visited.removed.append(evaluate_removed(plan, own_removed[path]))
            if path in own_left and (side := totals.measure_old(plan, own_left[path][0], path)):
                for total in own_left[path][1]:
                    visited.left.setdefault(total, []).append(side)


def _begin(plans: Sequence[Plan], path: str, opened: OpenBases) -> None:
    """Frees the last model's cached analysis, and tells the cache which metrics the next model will need."""
    setups = [Setup(frozenset(plan.totals.metrics_of(path))) for plan in plans]
    for plan in plans:
        # A broken config is reported when the model is evaluated.
        with suppress(ModelgateError):
            setups += [plan.selection.configs.settings_for(path).setup] if plans[1:] else []
    plans[0].reads.begin(setups)
    opened.trim()


def _spread(
    visit: Callable[[str], _Visit], paths: Sequence[str], plans: Sequence[Plan], opened: OpenBases
) -> Iterator[_Visit]:
    count = min(cpu_count.usable(), len(paths) // _MODELS_PER_WORKER) if all(map(_can_fork, plans)) else 1
    if count < 2:
        return map(visit, paths)
    from modelgate.gate import workers

    # Forked workers must not share the temporary copies of the base's files.
    opened.close()
    return workers.each(visit, paths, count)


def _can_fork(plan: Plan) -> bool:
    """True if a run can be split among forked workers.

    Downloads share a cap, plugins keep state, and runtimes use all cores, so each of those rules it out.
    """
    request, configs = plan.request, plan.selection.configs
    if not request.may_fork or request.fetch or request.save_baseline or is_url(request.against or ""):
        return False
    runs_models = any("sample-inputs" in entry.options for entry in configs.entries)
    has_urls = any(map(is_url, (*plan.selection.models, *plan.totals.members)))
    return not (runs_models or configs.catalog.has_plugins or has_urls)
