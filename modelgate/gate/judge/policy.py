"""This module merges the findings of a `--policy`, which the repository cannot override, with the repository's own."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from modelgate.core.results.check import CheckResult, Finding, ModelResult
from modelgate.core.results.metrics import Metrics, Side
from modelgate.gate.evaluate.measured import stricter

T = TypeVar("T")


def joined(own: CheckResult, policy: CheckResult, name: str) -> CheckResult:
    models = {model.path: model for model in own.models}
    for model in policy.models:
        mine = models.get(model.path)
        model = replace(model, findings=_marked(model.findings, name), accept=None, accepted=False)
        models[model.path] = _both(mine, model) if mine else model
    # A warning about what was not searched comes from no line of either config.
    told = {finding for finding in own.findings if finding.location is None}
    findings = _marked((finding for finding in policy.findings if finding not in told), name)
    return replace(
        own,
        models=tuple(models[path] for path in sorted(models)),
        findings=(*own.findings, *findings),
        limit_changes=_once(own.limit_changes, policy.limit_changes),
        notes=_once(own.notes, policy.notes),
        totals=(*own.totals, *(total for total in policy.totals if total.members or total.not_built)),
        waivers=(*own.waivers, *policy.waivers),
    )


def _marked(findings: Iterable[Finding], name: str) -> tuple[Finding, ...]:
    return tuple(finding.from_policy(name) for finding in findings)


def _both(own: ModelResult, policy: ModelResult) -> ModelResult:
    if own.status == "error" and not policy.format:
        return own
    # A finding that both configs report is listed once.
    counted = {_fault(finding) for finding in policy.findings if finding.severity == "error"}
    kept = (finding for finding in own.findings if finding.excused or _fault(finding) not in counted)
    fuller = policy if policy.format and own.format in (None, "opaque") else own
    return replace(
        fuller,
        status="error" if own.error or policy.error else fuller.status,
        error=own.error or policy.error,
        metrics=Metrics({**policy.metrics, **fuller.metrics}),
        incomplete={**{k: v for k, v in policy.incomplete.items() if k not in fuller.metrics}, **fuller.incomplete},
        base=_side(fuller.base, policy.base),
        findings=(*policy.findings, *kept),
        budgets=_once(own.budgets, policy.budgets),
        skipped=_once(own.skipped, policy.skipped),
        notable_skips=_once(own.notable_skips, policy.notable_skips),
        behaviour=own.behaviour or policy.behaviour,
        scores={**policy.scores, **own.scores},
        score_limits={
            **policy.score_limits,
            **{name: stricter(policy.score_limits.get(name), limit) for name, limit in own.score_limits.items()},
        },
        slowdown=policy.slowdown or own.slowdown,
        slowdown_limit=policy.slowdown_limit or own.slowdown_limit,
    )


def _fault(finding: Finding) -> object:
    """Returns a key for what a finding is about, without the severity that a config gave it."""
    return finding.rule, finding.kind, finding.subject, finding.actual, finding.limit


def _side(own: Side | None, policy: Side | None) -> Side | None:
    return replace(own, metrics=Metrics({**policy.metrics, **own.metrics})) if own and policy else own


def _once(own: Iterable[T], policy: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys((*own, *policy)))
