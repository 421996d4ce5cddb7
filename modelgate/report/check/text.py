"""A check for the terminal and the CI log."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence

from modelgate.core import display
from modelgate.core.display import inert
from modelgate.core.results.check import CheckResult, Finding, LimitChange, ModelResult
from modelgate.gate.base.old_model import NO_BASE
from modelgate.report import changes
from modelgate.report.check import _accepted, _next_steps, _scores, _words
from modelgate.report.check._waivers import described
from modelgate.report.terminal import TERMINAL, columns, page, paint

_STYLES = {"error": "red", "warning": "yellow", "accepted": "green"}
_SHOWN_PER_RULE = 10
_MOST_REPEATS = 3
_MOST_CONFIG_LINES = 20


def render(result: CheckResult) -> str:
    lines: list[str] = []
    skips = Counter(line for model in result.models for line in model.skips_to_say)
    shared = {line: count for line, count in skips.items() if count > _MOST_REPEATS}
    for model in result.models:
        lines += _model(model, shared)
    lines += [paint(inert(f"{count:,} models {line}"), "dim") for line, count in shared.items()]
    if result.totals:
        lines += [paint("totals", "bold"), *(inert(f"  {row}") for row in _words.total_rows(result))]
        lines += _findings([finding for finding in result.findings if finding.total is not None], result)
    findings = [finding for finding in result.findings if finding.total is None or not result.totals]
    if result.error or findings:
        lines += [paint("the run", "bold"), *_error(result.error), *_findings(findings, result)]
    if result.waivers:
        lines += ["", paint("waivers", "bold"), *(inert(f"  {described(waiver)}") for waiver in result.waivers)]
    accepted = _accepted.accepted_in(result)
    if accepted.limit_changes:
        lines += ["", paint("moved for the accepted change", "bold"), *map(_limit_change, accepted.limit_changes)]
    if accepted.loosened:
        lines += ["", paint("loosened in the config", "yellow"), *map(_limit_change, accepted.loosened)]
    lines += _how_to_accept(result)
    bases = [f"commit {result.base_commit[:12]}"] if result.base_commit else []
    bases += [f"the baseline {result.baseline}"] if result.baseline else []
    bases += [result.against] if result.against else []
    lines += ["", paint(inert(f"compared with {' and '.join(bases)}"), "dim")] if bases else []
    if not bases and any(skip.reason == NO_BASE for model in result.models for skip in model.telling_skips):
        lines += ["", paint("no base was given; `--base main` compares with that branch", "dim")]
    lines += [paint(inert(f"judged by the policy {result.policy} too"), "dim")] if result.policy else []
    lines += [paint(inert(f"note: {note}"), "dim") for note in result.notes]
    return page([*lines, "", paint(verdict(result), "green" if result.passed else "red")])


def _how_to_accept(result: CheckResult) -> Iterator[str]:
    if commands := _next_steps.accept_commands(result):
        quoted = " and ".join(f"`{command}`" for command in commands)
        # The hook only warns of what a check fails on.
        yield from ("", "A pull request will fail on this change.") if result.passed else ("",)
        yield inert(f"Next: if this change is intended, run {quoted}. It writes to the config:")
        lines = _next_steps.config_edit(result).lines
        yield from (paint(inert(f"  {line}"), "dim") for line in lines[:_MOST_CONFIG_LINES])
        if rest := lines[_MOST_CONFIG_LINES:]:
            yield paint(f"  # and {display.plural(len(rest), 'more line')}", "dim")


def verdict(result: CheckResult) -> str:
    statuses, total = Counter[str](model.status for model in result.models), len(result.models)
    removed = sum(model.change == "removed" for model in result.models)
    models = display.plural(total, "model")
    outcomes = {"fail": "failed", "error": "could not be checked", "skipped": "skipped"}
    parts = [f"{statuses[status]:,} of {models} {words}" for status, words in outcomes.items() if statuses[status]]
    if result.passed:
        parts = [
            f"{display.plural(statuses['pass'] - removed, 'model')} passed",
            *([f"{removed:,} removed"] if removed else []),
            *([f"{statuses['skipped']:,} skipped"] if parts else []),
        ]
    counts = ", ".join(display.plural(count, name) for name, count in _accepted.counts(result).items())
    return (", ".join(parts) or ("could not check" if result.status == "error" else "failed")) + (
        f": {counts}" if counts else ""
    )


def _model(model: ModelResult, said_once: Container[str]) -> Iterator[str]:
    side = model.base if model.change == "removed" and model.base else changes.side_of(model)
    facts = [f"{model.format} ({model.seems})" if model.seems else model.format] if model.format else []
    if (size := side.metrics.get("file_bytes")) is not None:
        facts.append(display.size(size))
    if params := changes.shown(side, "params").text:
        facts.append(f"{params} params")
    if model.change:
        facts.append(" ".join(model.origin) if model.origin else model.change)
    yield f"{paint(inert(model.path), 'bold')}  {inert(', '.join(facts))}".rstrip()
    yield from _error(model.cause)
    if model.status == "skipped":
        yield from (inert(f"  skipped: {reason}") for reason in dict.fromkeys(skip.reason for skip in model.skipped))
    yield from (paint(inert(f"  {line}"), "dim") for line in model.skips_to_say if line not in said_once)
    if model.diff or model.behaviour or model.change in ("modified", "renamed"):
        yield from _comparison(model)
    yield from columns([(display.shorten(row.name), row.values, row.limit) for row in _scores.rows(model)], "<><")
    if _words.cause(model):
        yield f"  That breaks {len(_words.breaches(model))} budgets:"
    yield from _findings(_words.in_order(model), model)
    opening = "If this is not intended," if _next_steps.to_accept(model) else "Next:"
    # A fault's own lines have its remedy. That `accept` is none needs saying only beside a finding that it could lift.
    if not model.faults or any(finding.is_acceptable for finding in model.findings):
        yield from (inert(f"  {opening} {step}.") for step in _next_steps.other_steps(model))
    yield from (paint(inert(f"  assumed: {assumption}"), "dim") for assumption in model.assumptions)


def _error(cause: str | None) -> list[str]:
    return [f"  {paint('error', 'red')}  {inert(message)}" for message in cause.split("\n")] if cause else []


def _comparison(model: ModelResult) -> Iterator[str]:
    from modelgate.report.diff import text as diff_text

    if model.diff:
        yield from diff_text.brief(model.diff)
    elif model.base and model.change in ("modified", "renamed"):
        rows = changes.metric_changes(model.base, changes.side_of(model))
        yield from diff_text.metric_table([row for row in rows if row.moved])
    said = {line for finding in model.findings for line in finding.details}
    yield from (
        line for behaviour in model.behaviour for line in diff_text.behaviour(behaviour, "  ", said, not model.scores)
    )


def _limit_change(change: LimitChange) -> str:
    models = f" ({display.listing(change.models)})" if change.models else ""
    return f"  {inert(change.message + models)}  {paint(inert(str(change.location or '')), 'dim')}".rstrip()


def _findings(findings: Sequence[Finding], owner: ModelResult | CheckResult) -> Iterator[str]:
    labels = ["accepted" if _accepted.is_accepted(finding, owner) else finding.severity for finding in findings]
    severity_width = max(map(len, labels), default=0)
    rule_width = max((len(finding.rule) for finding in findings), default=0)
    indent = " " * (severity_width + rule_width + 6)
    totals, seen = Counter(finding.rule for finding in findings), Counter[str]()
    for finding, label in zip(findings, labels, strict=True):
        seen[finding.rule] += 1
        if seen[finding.rule] > _SHOWN_PER_RULE:
            continue
        severity = paint(label.ljust(severity_width), _STYLES[label])
        message = inert(f"unchecked: {finding.message}" if finding.kind == "unchecked" else finding.message)
        where = inert(str(finding.location or ""))
        gap = " " * max(min(TERMINAL.get().width, 100) - len(indent) - display.width(message + where), 2)
        yield f"  {severity}  {inert(finding.rule):{rule_width}}  {message}{gap}{paint(where, 'dim')}".rstrip()
        advice = finding.advice.strip().splitlines() if finding.advice else []
        yield from (inert(indent + line) for line in (*finding.details, *advice))
        if seen[finding.rule] == _SHOWN_PER_RULE < totals[finding.rule]:
            yield f"{indent}and {totals[finding.rule] - _SHOWN_PER_RULE:,} more like it; --format json lists all"
