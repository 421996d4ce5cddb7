"""This module shortens a result until `report` and the Action can read it back within their size limits."""

from dataclasses import replace
from itertools import groupby

from modelgate.core.results.check import CheckResult, Finding, ModelResult

# Below this many items, a report is always within the size limit.
_SURELY_FIT = 10_000


def within_limits(result: CheckResult) -> CheckResult:
    """Returns the result with its longest lists cut until it fits. The verdict is kept, and each cut is noted."""
    lengths = [length for model in result.models for length in _lengths(model)]
    most, fitted = max(lengths, default=0), result
    while sum(lengths) > _SURELY_FIT and most > 1 and not _fits(fitted):
        most //= 4
        fitted = replace(result, models=tuple(_cut(model, max(most, 1)) for model in result.models))
    return fitted


def _lengths(model: ModelResult) -> list[int]:
    return [
        len(model.findings),
        *((len(model.diff.weights), len(model.diff.interface), len(model.diff.layers)) if model.diff else ()),
    ]


def _fits(result: CheckResult) -> bool:
    import json

    from modelgate.core.results import parsing

    content = json.dumps(result.to_dict(), indent=2).encode()
    try:
        return len(content) < parsing.MOST_BYTES and bool(parsing.parse(content))
    except ValueError:
        return False


def _cut(model: ModelResult, most: int) -> ModelResult:
    findings: list[Finding] = []
    for (rule, severity), group in groupby(model.findings, lambda finding: (finding.rule, finding.severity)):
        own = list(group)
        findings += own[:most]
        if own[most:]:
            message = f"and {len(own) - most:,} more like it, which are too many to list"
            findings.append(Finding(rule, own[most].kind, severity, None, message, location=own[most].location))
    diff = model.diff
    if diff and max(_lengths(model)[1:]) > most:
        note = f"only the first {most:,} changes to weights and to the interface are listed; `diff` has all"
        diff = replace(
            diff,
            weights=diff.weights[:most],
            interface=diff.interface[:most],
            layers=diff.layers[:most],
            notes=(*diff.notes, note),
        )
    return replace(model, findings=tuple(findings), diff=diff)
