"""What a report tells the author of a failing change to do. The text can hold a model's names, and is not escaped."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from modelgate.core import display
from modelgate.core.results.check import CheckResult, Finding, ModelResult
from modelgate.report.check import _words
from modelgate.rules import totals

ACCEPT = "modelgate accept"


def accept_commands(result: CheckResult) -> Sequence[str]:
    """Returns the `accept` commands that would lift a finding. A report of an earlier release has none recorded."""
    return result.accept_commands or ([ACCEPT] if any(map(to_accept, result.models)) else [])


def to_accept(model: ModelResult) -> list[Finding]:
    return model.to_accept(model.fails_without_error)


class Edit(NamedTuple):
    """What `accept` would write, for an author who edits the config by hand."""

    # The findings whose budget or pin it moves, and the lines that it puts under `accept:`.
    moved: list[Finding]
    accepted: list[str]

    @property
    def lines(self) -> list[str]:
        limits = (f"{finding.rule}: {finding.passes_with}  # {finding.location}" for finding in self.moved)
        return [*limits, *(["accept:"] if self.accepted else []), *(f"  {line}" for line in self.accepted)]


def config_edit(result: CheckResult) -> Edit:
    findings = [finding for model in result.models for finding in to_accept(model)]
    accepted = [model.accept for model in result.models if any(finding.of_change for finding in to_accept(model))]
    for total in result.totals:
        own = [
            finding
            for finding in result.findings
            if finding.total == total.name and finding.is_acceptable and finding.fails(total.strict)
        ]
        findings += own
        if any(finding.of_change for finding in own):
            limits = filter(totals.is_growth, totals.known_limits(total))
            accepted += [member.accept for limit in limits for member in totals.grown_members(total, limit.metric)]
    moved: dict[object, Finding] = {}
    # Where models share a limit, the largest decides. A pin has a finding for each port, and one new value.
    for finding in sorted(findings, key=lambda finding: finding.actual or 0):
        if finding.passes_with:
            moved[finding.rule, finding.passes_with if finding.actual is None else finding.location] = finding
    # A model's own line comes before a total's, and may cover its companions too.
    by_path = {line.rpartition(" ")[0]: line for line in reversed(accepted) if line}
    return Edit(list(moved.values()), sorted(by_path.values()))


def other_steps(model: ModelResult, findings: Sequence[Finding] | None = None) -> Iterator[str]:
    """Yields what there is to do about a model, or about some of its findings, other than to accept the change."""
    findings = model.findings if findings is None else findings
    shown = set(map(id, findings))
    if faults := [fault for fault in model.faults if id(fault) in shown]:
        rules = display.listing(list(dict.fromkeys(fault.rule for fault in faults)))
        yield f"mend the model, since `{ACCEPT}` does not lift {rules}"
    breaches = [finding for finding in findings if _words.is_breach(finding, model)]
    if not breaches or model.faults:
        return
    import shlex

    is_read = model.format and not model.seems
    step = f"`modelgate advise {shlex.quote(model.path)}` shows what to shrink" if is_read else "shrink it"
    fixed = [finding for finding in breaches if not finding.is_acceptable]
    if any(finding.policy for finding in fixed):
        step += "; or ask the policy's owner for a waiver"
    elif fixed:
        places = [str(finding.location) for finding in fixed if finding.location and not finding.location.in_pack]
        where = f"at {display.listing(list(dict.fromkeys(places)))}" if places else "in your config"
        step += f"; or raise the limit{'s' * (len(fixed) > 1)} {where}"
    yield step
