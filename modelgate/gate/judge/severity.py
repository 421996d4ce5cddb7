"""The one place where a problem gets its severity."""

from dataclasses import replace

from modelgate.config.settings import RuleSetting
from modelgate.core.results.check import Finding, Waiver
from modelgate.rules.rule import Problem


def finding(setting: RuleSetting, problem: Problem) -> Finding:
    """Turns a rule's problem into a finding of the rule's severity. By default a doubtful one is only a warning."""
    return Finding(
        rule=setting.rule.name,
        kind="unchecked" if problem.unchecked else "violation",
        severity="warning" if problem.doubtful and setting.is_recommended else setting.severity,
        subject=problem.subject,
        message=problem.message,
        actual=problem.actual,
        limit=problem.limit,
        location=problem.location or setting.location,
        details=problem.details,
        advice=setting.advice,
        of_companion=problem.of_companion,
        of_change=setting.rule.scope == "change",
        passes_with=problem.passes_with,
    )


def settled(
    found: Finding, *, enforces_changes: bool = True, is_excused: bool = False, waiver: Waiver | None = None
) -> Finding:
    """Returns a finding with its final severity: a warning if it is accepted, waived, or about a change in the hook.

    An excused finding is one that is accepted, or that another job may yet resolve. It passes `--strict` too.
    """
    if waiver and not is_excused:
        if is_excused := waiver.days_left >= 0:
            ending, line = f"waived until {waiver.until}", f"waiver of {waiver.owner}: {waiver.reason}"
        else:
            ending = "its waiver expired"
            line = f"the waiver of {waiver.owner} expired after {waiver.until} ({waiver.location})"
        found = replace(found, message=f"{found.message}; {ending}", details=(line, *found.details))
    only_warns = is_excused or (found.of_change and not enforces_changes)
    return replace(found, severity="warning", excused=is_excused) if only_warns else found
