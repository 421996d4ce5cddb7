"""Stage 5: the verdict on each model, and on the run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from modelgate.core import display
from modelgate.core.results.check import LOOSENED, CheckResult, Finding, ModelResult
from modelgate.gate.request import Request
from modelgate.gate.whole import Whole
from modelgate.sources.urls import without_secrets


def judge(whole: Whole, request: Request, commit: str | None) -> CheckResult:
    models = tuple(_judged(model, request.strict) for model in whole.models)
    findings = (*whole.findings, *(_loosened(whole, commit) if request.fail_on_loosened else ()))
    statuses = {model.status for model in models}
    fails = "fail" in statuses or _fail(findings, request.strict)
    return CheckResult(
        status="error" if "error" in statuses else "fail" if fails else "pass",
        models=models,
        notes=whole.notes,
        base_commit=commit,
        baseline=request.baseline,
        limit_changes=whole.limit_changes,
        findings=findings,
        totals=whole.totals,
        waivers=whole.waivers,
        policy=request.policy and without_secrets(request.policy),
        against=request.against,
    )


def _loosened(whole: Whole, commit: str | None) -> Iterator[Finding]:
    if commit is None:
        message = "there is no base commit, so a loosened setting would not be seen"
        yield Finding(LOOSENED, "unchecked", "warning", None, message, details=("Pass `--base REV`.",))
    remedy = "`--fail-on-loosened` is on: restore the setting, or ask whoever owns this check."
    for each in whole.limit_changes:
        details = (*([f"for {display.listing(each.models)}"] if each.models else []), remedy)
        yield Finding(LOOSENED, "violation", "error", each.rule, each.message, location=each.location, details=details)


def _judged(model: ModelResult, strict: bool) -> ModelResult:
    status = "fail" if model.status == "pass" and _fail(model.findings, strict) else model.status
    return replace(
        model, status=status, findings=tuple(sorted(model.findings, key=lambda each: each.severity != "error"))
    )


def _fail(findings: Iterable[Finding], strict: bool) -> bool:
    return any(finding.fails(strict) for finding in findings)
