"""This module merges several reports into one, whose status is never better than theirs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from modelgate.core import display
from modelgate.core.results.check import (
    EXIT_CODES,
    NO_CAUSE,
    NO_FINDING,
    CheckResult,
    Finding,
    Member,
    ModelResult,
    Total,
    Waiver,
)
from modelgate.gate.judge.totals import judge_total


def merge(results: Sequence[CheckResult]) -> CheckResult:
    # Two jobs can each build their own model at one path. Only what is the same in every way is a repeat.
    distinct = {repr(model): model for result in results for model in map(_judged, result.models)}
    models = sorted(distinct.values(), key=lambda model: model.path)
    findings = tuple(dict.fromkeys(finding for result in results for finding in result.findings))
    totals, findings = _totals(results, findings)
    error = "\n".join(dict.fromkeys(result.error for result in results if result.error)) or None
    found = [model.status for model in models if model.status != "skipped"]
    found += ["fail"] if error or any(_fails(finding, totals) for finding in findings) else []
    status = max([*found, *(result.status for result in results)], key=EXIT_CODES.__getitem__)
    notes = [note for result in results for note in result.notes]
    if not error and status not in (*found, "pass") and not (findings and status == "fail"):
        # The verdict stands, and no format may look clean.
        error = NO_CAUSE if status == "error" else NO_FINDING
    repeated = [this.path for this, that in pairwise(models) if this.path == that.path]
    if repeated:
        notes.append(f"listed once for each different result: {display.listing(sorted(set(repeated)))}")
    commits = sorted({result.base_commit for result in results if result.base_commit})
    baselines = sorted({result.baseline for result in results if result.baseline})
    releases = sorted({result.against for result in results if result.against})
    if releases[1:]:
        notes.append(f"compared with {display.listing(releases, 6)}")
    if commits[1:]:
        notes.append(f"the reports have different bases: {display.listing([commit[:12] for commit in commits], 6)}")
    if baselines[1:]:
        notes.append(f"compared with the baselines {display.listing(baselines, 6)}")
    return replace(
        results[0],
        status=status,
        models=tuple(models),
        notes=tuple(dict.fromkeys(notes)),
        base_commit=commits[0] if len(commits) == 1 else None,
        baseline=baselines[0] if len(baselines) == 1 else None,
        against=releases[0] if len(releases) == 1 else None,
        findings=findings,
        error=error,
        totals=totals,
        waivers=_waivers(results),
        policy=next(filter(None, (result.policy for result in results)), None),
        plugin_rules={name: page for result in results for name, page in result.plugin_rules.items()},
        accept_commands=tuple(dict.fromkeys(command for result in results for command in result.accept_commands)),
        limit_changes=tuple(dict.fromkeys(change for result in results for change in result.limit_changes)),
    )


def _totals(
    results: Sequence[CheckResult], findings: tuple[Finding, ...]
) -> tuple[tuple[Total, ...], tuple[Finding, ...]]:
    """Merges the CI jobs' budgets on sums of models, of which each job has a part, and checks their limits again."""
    if not results[1:]:
        return results[0].totals, findings
    alike: dict[object, list[Total]] = {}
    for total in (total for result in results for total in result.totals):
        alike.setdefault((total.name, total.policy, total.location), []).append(total)
    judged = [judge_total(_as_one(own), is_final=True) for own in alike.values()]
    names = {total.name for total, _ in judged}
    again = [
        finding.from_policy(next(filter(None, (result.policy for result in results)), ""))
        if finding.policy
        else finding
        for _, own in judged
        for finding in own
    ]
    return tuple(total for total, _ in judged), (
        *again,
        *(finding for finding in findings if finding.total not in names),
    )


def _as_one(totals: Sequence[Total]) -> Total:
    def size(member: Member) -> tuple[bool, float]:
        return member.now is not None, sum(metric or 0 for metric in member.now.metrics.values()) if member.now else 0

    # Where jobs built different models at one path, the largest counts.
    members = {
        member.path: member for member in sorted((member for total in totals for member in total.members), key=size)
    }
    return replace(
        totals[0],
        members=tuple(members[path] for path in sorted(members)),
        limits=tuple({(limit.rule, limit.metric): limit for total in totals for limit in total.limits}.values()),
        not_built=tuple(path for path in totals[0].not_built if all(path in total.not_built for total in totals)),
        compared=all(total.compared for total in totals),
        strict=any(total.strict for total in totals),
    )


def _fails(finding: Finding, totals: Sequence[Total]) -> bool:
    return finding.fails(any(total.strict and total.name == finding.total for total in totals))


def _waivers(results: Sequence[CheckResult]) -> tuple[Waiver, ...]:
    users: dict[Waiver, set[str]] = {}
    for waiver in (waiver for result in results for waiver in result.waivers):
        users.setdefault(replace(waiver, used_by=()), set()).update(waiver.used_by)
    return tuple(replace(waiver, used_by=tuple(sorted(own))) for waiver, own in users.items())


def _judged(model: ModelResult) -> ModelResult:
    """Returns a model's result with a status that is no better than its findings.

    It may be worse, as under `--strict`.
    """
    if model.error or model.status == "error":
        return replace(model, status="error", error=model.error or NO_CAUSE)
    if any(finding.severity == "error" for finding in model.findings):
        return replace(model, status="fail")
    return model
