"""This module turns a run's problems into findings, and those into the verdict on each model and on the run."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from modelgate.config import dependencies
from modelgate.config.settings import Settings
from modelgate.core import display
from modelgate.core.errors import ConfigError, NotFetchedError
from modelgate.core.results.check import LOOSENED, CheckResult, Finding, ModelResult, Total
from modelgate.gate import accept
from modelgate.gate.evaluate.coverage import COVERAGE
from modelgate.gate.evaluate.model import Evaluated
from modelgate.gate.evaluate.plan import Plan
from modelgate.gate.evaluate.run import Evaluation
from modelgate.gate.judge import policy, severity
from modelgate.gate.judge.totals import judge_total
from modelgate.gate.judge.waivers import Waivers
from modelgate.sources import content
from modelgate.sources.urls import without_secrets


def judge(evaluations: Sequence[Evaluation], commit: str | None) -> CheckResult:
    """Returns the result of a run. The second evaluation, if there is one, is the policy's."""
    request, catalog = evaluations[0].plan.request, evaluations[0].plan.selection.configs.catalog
    result, *of_policy = map(_with_findings, evaluations)
    policy_name = request.policy and without_secrets(request.policy)
    for other in of_policy:
        result = policy.joined(result, other, policy_name or "")
    models = tuple(_with_status(model, request.strict) for model in result.models)
    findings = (*result.findings, *(_loosened(result, commit) if request.fail_on_loosened else ()))
    statuses = {model.status for model in models}
    fails = "fail" in statuses or _any_fails(findings, request.strict)
    names = {finding.rule for owner in result.owners for finding in owner.findings} - {COVERAGE}
    known = catalog.covering(names)
    return replace(
        result,
        status="error" if "error" in statuses else "fail" if fails else "pass",
        models=models,
        findings=findings,
        base_commit=commit,
        baseline=request.baseline,
        policy=policy_name,
        against=request.against,
        plugin_rules={name: known[name].docs for name in sorted(names) if known[name].plugin},
    )


def _with_findings(evaluation: Evaluation) -> CheckResult:
    """Returns the result for one config, with each problem turned into a finding, but no pass or fail yet."""
    plan, waivers = evaluation.plan, Waivers(evaluation.plan.selection)
    findings = [*(severity.finding(*raised) for raised in evaluation.problems), *evaluation.warnings]
    totals: list[Total] = []
    for due, total in evaluation.totals:
        by_rule = waivers.for_total(due.config, total.name)
        total = replace(total, limits=tuple(replace(limit, waiver=by_rule.get(limit.rule)) for limit in total.limits))
        total, own = judge_total(total, is_final=False, enforces_changes=plan.request.mode.enforces_changes)
        for rule in by_rule.keys() & {finding.rule for finding in own}:
            waivers.use(by_rule[rule], total.name)
        totals.append(total)
        findings += own
    models = tuple(_judge_model(plan, model, waivers) for model in evaluation.models.values())
    listed, unneeded = waivers.report(models)
    return CheckResult(
        status="pass",
        models=models,
        notes=tuple(evaluation.notes),
        limit_changes=tuple(evaluation.limit_changes),
        findings=(*findings, *unneeded),
        totals=tuple(totals),
        waivers=tuple(listed),
    )


def _judge_model(plan: Plan, model: Evaluated, waivers: Waivers) -> ModelResult:
    result, request = model.result, plan.request
    assert result is not None
    try:
        settings = plan.selection.configs.settings_for(model.path)
    except ConfigError:
        return result
    found = [severity.finding(settings.rules[rule.rule], problem) for rule in model.rules for problem in rule.problems]
    failing = [finding for finding in found if finding.of_change and finding.fails(request.strict)]
    accepted, by_rule = _acceptance(plan, model, settings, failing), waivers.for_model(settings.config, result.path)
    findings = []
    for finding in found:
        is_accepted = finding.of_change and (
            accepted.covers_companions if finding.of_companion else accepted.covers_model
        )
        if (waiver := by_rule.get(finding.rule)) and not is_accepted:
            waivers.use(waiver, result.path)
        findings.append(
            severity.settled(
                finding, enforces_changes=request.mode.enforces_changes, is_excused=is_accepted, waiver=waiver
            )
        )
    line = accepted.line if any(finding.of_change and not finding.excused for finding in findings) else None
    return replace(result, findings=(*findings, *result.findings), accepted=accepted.covers_companions, accept=line)


def _acceptance(plan: Plan, model: Evaluated, settings: Settings, failing: Sequence[Finding]) -> accept.Acceptance:
    """Looks up the `accept` line of a model.

    It does so only if a base rule fails, since the digest reads every byte.
    """
    tree, config = plan.selection.tree, settings.config
    # A server may give no digest, and then there is no line to offer.
    with suppress(NotFetchedError):
        if model.result and failing and not model.error and (config.accept or not config.is_policy):
            digests = content.digests(tree, model.files) if model.was_read else [accept.REMOVED]
            companions = {
                it.path for it in dependencies.of_model(tree, settings) if it.is_companion and tree.is_file(it.path)
            }
            beside = content.digests(tree, companions) if any(finding.of_companion for finding in failing) else []
            return accept.acceptance(
                config, model.result.path, digests, beside, is_in_new_baseline=model.is_in_new_baseline
            )
    return accept.Acceptance()


def _loosened(result: CheckResult, commit: str | None) -> Iterator[Finding]:
    """Yields the findings of `--fail-on-loosened`."""
    if commit is None:
        message = "there is no base commit, so a loosened setting would not be seen"
        yield Finding(LOOSENED, "unchecked", "warning", None, message, details=("Pass `--base REV`.",))
    remedy = "`--fail-on-loosened` is on: restore the setting, or ask whoever owns this check."
    for change in result.limit_changes:
        details = (*([f"for {display.listing(change.models)}"] if change.models else []), remedy)
        yield Finding(
            LOOSENED, "violation", "error", change.rule, change.message, location=change.location, details=details
        )


def _with_status(model: ModelResult, strict: bool) -> ModelResult:
    status = "fail" if model.status == "pass" and _any_fails(model.findings, strict) else model.status
    errors_first = sorted(model.findings, key=lambda finding: finding.severity != "error")
    return replace(model, status=status, findings=tuple(errors_first))


def _any_fails(findings: Iterable[Finding], strict: bool) -> bool:
    return any(finding.fails(strict) for finding in findings)
