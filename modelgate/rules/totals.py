"""Budgets on the sum over several models. It needs only what a report holds, so merged reports are judged by it too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from modelgate.analysis.metrics import METRICS, Metric
from modelgate.core import display
from modelgate.core.results.check import Budget, Finding, Member, Total, TotalLimit
from modelgate.core.results.diff import Side
from modelgate.core.results.metrics import Metrics
from modelgate.rules import waivers
from modelgate.rules.max_growth import grew
from modelgate.rules.maximums import over_limit

GROWTH = "max-growth"
# Models do not all reach their peak at once.
SUMMED = {f"max-{each.key}": each for each in METRICS.values() if each.name != "peak_activation_bytes"}


def judge(total: Total, is_final: bool) -> tuple[Total, list[Finding]]:
    """Returns it with its sums, and its findings. Until it is final, another job may have built what it lacks."""
    # A saved report may come from a release with more metrics.
    limits = [each for each in total.limits if each.metric in METRICS]
    names = list(dict.fromkeys(each.metric for each in limits))
    now = _sum(total.name, [each.now for each in total.members if each.now], names)
    grown = [each.metric for each in limits if each.rule == GROWTH]
    base = _sum(total.name, [each.base for each in total.members if each.base], names) if total.compared else None
    if base:
        known = {name: size for name, size in base.metrics.items() if name in grown or name not in base.incomplete}
        base = replace(base, metrics=Metrics(known))
    maximums = [each for each in limits if each.rule != GROWTH]
    budgets = (Budget(it.rule, it.metric, None, now.metrics[it.metric] or 0, it.limit, it.written) for it in maximums)
    total = replace(total, now=now, base=base, budgets=tuple(budgets))
    return total, [
        waivers.applied(finding, limit.waiver) if limit.waiver else finding
        for limit in limits
        for finding in _findings(total, limit, now, is_final)
    ]


def _sum(name: str, sides: Sequence[Side], metrics: Sequence[str]) -> Side:
    incomplete = {}
    for metric in metrics:
        if short := [each for each in sides if metric in each.incomplete or each.metrics.get(metric) is None]:
            others = f" (and {len(short) - 1:,} more)" if short[1:] else ""
            cause = short[0].incomplete.get(metric) or f"it has no {METRICS[metric].title} to measure"
            incomplete[metric] = f"{short[0].path}{others}: {cause}"
    sums = {metric: sum(each.metrics.get(metric) or 0 for each in sides) for metric in metrics}
    return Side(name, Metrics(sums), None, incomplete)


def _findings(total: Total, limit: TotalLimit, now: Side, is_final: bool) -> Iterator[Finding]:
    metric = METRICS[limit.metric]
    blank = Finding(limit.rule, "unchecked", limit.severity, total.name, "", location=limit.location)
    blank = replace(blank, advice=limit.advice, of_change=limit.rule == GROWTH, total=total.name, policy=total.policy)
    if limit.rule == GROWTH:
        found = _growth(total, limit, metric, now, total.base, blank) if total.base else None
    else:
        found = _maximum(total, limit, metric, now, blank)
    if not found and total.not_built and (total.base or limit.rule != GROWTH):
        remedy = "Build it before the check, or merge the reports of all the jobs with `modelgate report`."
        found = replace(blank, message=f"it lacks what was not built: {display.listing(total.not_built)}")
        found = replace(found, details=(remedy,))
        found = found if is_final else replace(found, severity="warning", excused=True)
    elif not found and not total.policy and not any(each.now for each in total.members) and limit is total.limits[0]:
        found = replace(blank, message="its path matches no model; correct it")
    if found:
        yield replace(found, message=f"{total.name}: {found.message}")


def _is_unsure(sides: Sequence[Side | None], limit: TotalLimit) -> bool:
    """`allow-incomplete` accepts a lower bound, but not a model of which nothing is known."""
    return any(
        each.metrics.get(limit.metric) is None or (limit.metric in each.incomplete and not limit.allow_incomplete)
        for each in sides
        if each
    )


def _maximum(total: Total, limit: TotalLimit, metric: Metric, now: Side, blank: Finding) -> Finding | None:
    actual, unsure = now.metrics[metric.name] or 0, now.incomplete.get(metric.name)
    blank = replace(blank, actual=actual, limit=limit.limit)
    if actual > limit.limit:
        parts = [(each.path, _figure(each.now, metric)) for each in total.members]
        details = (f"largest: {display.largest(parts, metric.unit)}", *([f"incomplete: {unsure}"] if unsure else []))
        message = ("at least " if unsure else "") + over_limit(actual, limit.limit, metric.unit, limit.written)
        return replace(blank, kind="violation", message=message, details=details)
    if _is_unsure([each.now for each in total.members], limit):
        return replace(blank, message=f"only a lower bound ({display.amount(actual, metric.unit)}) is known: {unsure}")
    return None


def _growth(total: Total, limit: TotalLimit, metric: Metric, now: Side, base: Side, blank: Finding) -> Finding | None:
    before, after = base.metrics[metric.name] or 0, now.metrics[metric.name] or 0
    most = before + max(int(before * Fraction(str(limit.share))), limit.limit)
    # A model that did not change adds the same to both sides, whatever that is.
    changed = [each for each in total.members if each.now != each.base]
    unsure = [each.base if after > most else each.now for each in changed]
    if _is_unsure(unsure, limit):
        cause = _sum("", [each for each in unsure if each], [metric.name]).incomplete[metric.name]
        return replace(blank, message=f"the {'base' if after > most else 'set'}'s {metric.title} is not known: {cause}")
    if after <= most:
        return None
    grown = [each for each in changed if _change(each, metric) > 0]
    parts = [(each.path if each.base else f"{each.path} (added)", _change(each, metric)) for each in grown]
    message = grew(metric, before, after, most, limit.written, is_bound=metric.name in now.incomplete)
    details = (f"grew most: {display.largest(parts, metric.unit)}",)
    found = replace(blank, kind="violation", message=message, actual=after, limit=most, details=details)
    if all(each.accepted for each in grown):
        return replace(found, severity="warning", excused=True, details=(*details, "each of these is accepted"))
    lines = [
        f"if it is intended, add under `accept:` {each.accept}" for each in grown if each.accept and not total.policy
    ]
    return replace(found, details=(*details, *lines))


def _figure(side: Side | None, metric: Metric) -> int:
    return (side.metrics.get(metric.name) or 0) if side else 0


def _change(member: Member, metric: Metric) -> int:
    return _figure(member.now, metric) - _figure(member.base, metric)
