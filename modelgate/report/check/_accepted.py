"""This module sorts out what a change's author accepted, so that a report lists it once and under that name."""

from contextlib import suppress
from typing import NamedTuple

from modelgate.core.results.check import CheckResult, Finding, LimitChange, ModelResult
from modelgate.report import changes

# A limit that is further above the figure than this makes room for more than the accepted change.
_MOST_HEADROOM = 1.5


class Accepted(NamedTuple):
    """The findings that an `accept` line lifts, and the limits and pins that were moved to fit a changed model."""

    findings: dict[str | None, list[Finding]]
    limit_changes: list[LimitChange]
    # The other changes to the config that made the check less strict.
    loosened: list[LimitChange]


def is_accepted(finding: Finding, owner: ModelResult | CheckResult) -> bool:
    if not (finding.of_change and finding.excused) or finding.policy:
        return False
    if isinstance(owner, ModelResult):
        return owner.accepted
    members = (member for total in owner.totals if total.name == finding.total for member in total.members)
    return finding.kind == "violation" and any(member.accepted for member in members)


def state_of(model: ModelResult) -> str:
    """Returns a model's status, or `warning` for one that passed with findings which are not accepted."""
    has_warnings = not all(is_accepted(finding, model) for finding in model.findings)
    return "warning" if model.status == "pass" and has_warnings else model.status


def accepted_in(result: CheckResult) -> Accepted:
    findings: dict[str | None, list[Finding]] = {}
    for owner in result.owners:
        if own := [finding for finding in owner.findings if is_accepted(finding, owner)]:
            findings[owner.path if isinstance(owner, ModelResult) else None] = own
    paths = {member.path for total in result.totals for member in total.members if member.accepted} | findings.keys()
    models = {model.path: model for model in result.models if model.change not in (None, "unchanged")}
    moved, loosened = [], []
    for change in result.loosened_quietly:
        if change.kind == "accept" and paths.issuperset(change.models):
            continue
        if any(_was_needed(change, models[path]) for path in change.models if path in models):
            moved.append(change)
        else:
            loosened.append(change)
    return Accepted(findings, moved, loosened)


def _was_needed(change: LimitChange, model: ModelResult) -> bool:
    """True if a pin follows this changed model, or a limit rose from below its figure to a little above it."""
    if change.kind == "pin":
        return len(change.models) == 1
    for budget in model.budgets:
        if change.kind == "limit" and budget.rule == change.rule and change.old:
            with suppress(ValueError):
                was_broken = changes.unit_of(budget.metric).parse(change.old) < budget.actual
                return was_broken and budget.limit <= budget.actual * _MOST_HEADROOM + 1
    return False


def counts(result: CheckResult) -> dict[str, int]:
    """Returns how many errors and warnings there are. An accepted finding is neither."""
    found = [
        finding.severity for owner in result.owners for finding in owner.findings if not is_accepted(finding, owner)
    ]
    return {severity: found.count(severity) for severity in ("error", "warning") if severity in found}
