"""Stage 5: the verdict on each model, and on the run."""

from collections.abc import Iterable
from dataclasses import replace

from modelgate.core.results.check import CheckResult, Finding, ModelResult
from modelgate.gate.whole import Whole
from modelgate.rules.registry import RULES


def judge(whole: Whole, strict: bool) -> CheckResult:
    models = tuple(_judged(model, strict) for model in whole.models)
    statuses = {model.status for model in models}
    fails = "fail" in statuses or _fail(whole.findings, strict)
    result = CheckResult("error" if "error" in statuses else "fail" if fails else "pass", models, whole.notes)
    return replace(result, limit_changes=whole.limit_changes, findings=whole.findings)


def _judged(model: ModelResult, strict: bool) -> ModelResult:
    # What is accepted must pass, even where warnings fail.
    counted = (each for each in model.findings if not (model.accepted and RULES[each.rule].scope == "change"))
    status = "fail" if model.status == "pass" and _fail(counted, strict) else model.status
    return replace(
        model, status=status, findings=tuple(sorted(model.findings, key=lambda each: each.severity != "error"))
    )


def _fail(findings: Iterable[Finding], strict: bool) -> bool:
    return any(strict or finding.severity == "error" for finding in findings)
