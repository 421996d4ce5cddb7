"""This module checks the limits on a sum over several models.

The checks need only what a report holds, so they apply to merged reports too.
"""

from collections.abc import Sequence
from dataclasses import replace

from modelgate.analysis.analysis import Figure
from modelgate.analysis.metrics import METRICS, Metric
from modelgate.core.results.check import Budget, Member, Total, TotalLimit
from modelgate.core.results.metrics import Metrics, Side
from modelgate.rules.max_growth import ceiling, check_growth, max_growth
from modelgate.rules.maximums import check_maximum
from modelgate.rules.rule import Limit, Problem


def is_growth(limit: TotalLimit) -> bool:
    return limit.rule == max_growth.name


def known_limits(total: Total) -> list[TotalLimit]:
    """Returns a summed budget's limits, without any on a metric that only a later modelgate knows."""
    return [limit for limit in total.limits if limit.metric in METRICS]


def summed(total: Total) -> Total:
    """Adds up each metric over a budget's models, and returns the budget with those sums filled in."""
    limits = known_limits(total)
    names = list(dict.fromkeys(limit.metric for limit in limits))
    now, base = _sum(total.name, [member.now for member in total.members], names), None
    if total.compared:
        base = _sum(total.name, [member.base for member in total.members], names)
        grown = [limit.metric for limit in limits if is_growth(limit)]
        known = {name: size for name, size in base.metrics.items() if name in grown or name not in base.incomplete}
        base = replace(base, metrics=Metrics(known))
    budgets = tuple(
        Budget(limit.rule, limit.metric, None, now.metrics[limit.metric] or 0, limit.limit, limit.written)
        for limit in limits
        if not is_growth(limit)
    )
    return replace(total, now=now, base=base, budgets=budgets)


def check(total: Total, limit: TotalLimit) -> Problem | None:
    """Returns a problem if the sum over a budget's models breaks one of its limits, or else None."""
    metric, allowed = METRICS[limit.metric], Limit(limit.metric, limit.limit, limit.share, limit.written)
    if is_growth(limit):
        return _check_growth(total, metric, allowed, limit.allow_incomplete) if total.base else None
    assert total.now is not None
    parts = [(member.path, _value(member.now, metric)) for member in total.members]
    figure = Figure(total.now.metrics[metric.name], total.now.incomplete.get(metric.name), lambda: parts)
    has_unknown = _has_unknown([member.now for member in total.members], metric)
    problem = check_maximum(metric, figure, allowed, limit.allow_incomplete and not has_unknown)
    # `allow-incomplete` accepts a lower bound, so it is no remedy for a model of which nothing is known.
    return problem._replace(details=()) if problem and problem.unchecked and has_unknown else problem


def grown_members(total: Total, metric: str) -> list[Member]:
    return [member for member in total.members if _growth(member, METRICS[metric]) > 0]


def _check_growth(total: Total, metric: Metric, allowed: Limit, allow_incomplete: bool) -> Problem | None:
    before, after = _value(total.base, metric), _value(total.now, metric)
    # A model that did not change adds the same to both sides, whatever that is.
    changed = [member for member in total.members if member.now != member.base]
    old, new = [member.base for member in changed], [member.now for member in changed]
    old_cause, new_cause = (_sum("", sides, [metric.name]).incomplete.get(metric.name) for sides in (old, new))
    owner, deciding, cause = (
        ("base", old, old_cause) if after > ceiling(metric, before, allowed) else ("set", new, new_cause)
    )
    if _has_unknown(deciding, metric):
        return Problem(f"the {owner}'s {metric.title} is not known: {cause}", unchecked=True)
    problem = check_growth(
        metric, Figure(before, old_cause), Figure(after, new_cause), allowed, allow_incomplete, "set"
    )
    if problem is None or problem.unchecked:
        return problem
    grown = grown_members(total, metric.name)
    parts = [(member.path if member.base else f"{member.path} (added)", _growth(member, metric)) for member in grown]
    return problem._replace(details=(f"grew most: {metric.unit.largest(parts)}",))


def _sum(name: str, members: Sequence[Side | None], metrics: Sequence[str]) -> Side:
    sides, incomplete = list(filter(None, members)), {}
    for metric in metrics:
        if short := [side for side in sides if metric in side.incomplete or side.metrics.get(metric) is None]:
            others = f" (and {len(short) - 1:,} more)" if short[1:] else ""
            cause = short[0].incomplete.get(metric) or f"it has no {METRICS[metric].title} to measure"
            incomplete[metric] = f"{short[0].path}{others}: {cause}"
    sums = {metric: sum(side.metrics.get(metric) or 0 for side in sides) for metric in metrics}
    return Side(name, Metrics(sums), None, incomplete)


def _has_unknown(sides: Sequence[Side | None], metric: Metric) -> bool:
    return any(side.metrics.get(metric.name) is None for side in sides if side)


def _value(side: Side | None, metric: Metric) -> float:
    return (side.metrics.get(metric.name) or 0) if side else 0


def _growth(member: Member, metric: Metric) -> float:
    return _value(member.now, metric) - _value(member.base, metric)
