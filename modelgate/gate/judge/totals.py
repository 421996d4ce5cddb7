"""This module judges a total from what a report holds, so that `report` can judge several jobs' totals as one."""

from collections.abc import Iterator

from modelgate.analysis.metrics import METRICS
from modelgate.core import display
from modelgate.core.results.check import Finding, Total, TotalLimit
from modelgate.gate.judge.severity import settled
from modelgate.rules import totals
from modelgate.rules.rule import Problem


def judge_total(total: Total, *, is_final: bool, enforces_changes: bool = True) -> tuple[Total, list[Finding]]:
    """Sums a budget over its models and checks its limits. Returns the summed budget and its findings.

    Unless it `is_final`, another CI job may have built the models that it lacks.
    """
    total = totals.summed(total)
    findings = [
        settled(
            _finding(total, limit, problem),
            enforces_changes=enforces_changes,
            is_excused=is_excused,
            waiver=limit.waiver,
        )
        for limit in totals.known_limits(total)
        for problem, is_excused in _problems(total, limit, is_final)
    ]
    return total, findings


def _problems(total: Total, limit: TotalLimit, is_final: bool) -> Iterator[tuple[Problem, bool]]:
    """Yields a summed budget's problem with one limit, if there is one, and whether it should only warn."""
    if problem := totals.check(total, limit):
        yield _with_acceptance(total, limit, problem) if totals.is_growth(limit) else (problem, False)
    elif total.not_built and (total.base or not totals.is_growth(limit)):
        remedy = "Build it before the check, or merge the reports of all the jobs with `modelgate report`."
        message = f"it lacks what was not built: {display.listing(total.not_built)}"
        yield Problem(message, None, (remedy,), unchecked=True), not is_final
    elif not total.policy and not any(member.now for member in total.members) and limit is total.limits[0]:
        yield Problem("its path matches no model; correct it", unchecked=True), False


def _with_acceptance(total: Total, limit: TotalLimit, growth: Problem) -> tuple[Problem, bool]:
    """Returns a summed budget's growth problem, and whether `accept` approves every model that grew."""
    if growth.unchecked:
        return growth, False
    grown = totals.grown_members(total, limit.metric)
    if all(member.accepted for member in grown):
        return growth._replace(details=(*growth.details, "each of these is accepted")), True
    return growth, False


def _finding(total: Total, limit: TotalLimit, problem: Problem) -> Finding:
    return Finding(
        rule=limit.rule,
        kind="unchecked" if problem.unchecked else "violation",
        severity=limit.severity,
        subject=total.name,
        message=f"{total.name}: {problem.message}",
        actual=problem.actual,
        limit=problem.limit,
        location=limit.location,
        details=problem.details,
        advice=limit.advice,
        of_change=totals.is_growth(limit),
        total=total.name,
        policy=total.policy,
        passes_with=_raised(limit, problem) if not total.policy else None,
    )


def _raised(limit: TotalLimit, problem: Problem) -> str | None:
    if totals.is_growth(limit) or problem.unchecked or problem.actual is None:
        return None
    return METRICS[limit.metric].unit.limit_for(problem.actual, like=f"1 {limit.written}" if limit.written else None)
