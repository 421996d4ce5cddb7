"""A check as a page: the verdict, then each model's findings, budgets and change."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from modelgate.core import display
from modelgate.core.results.check import Budget, CheckResult, Finding, LimitChange, ModelResult
from modelgate.report import changes
from modelgate.report.check import _accepted, _next_steps, _scores, _words
from modelgate.report.check._waivers import described
from modelgate.report.check.text import verdict
from modelgate.report.html import comparison, parts
from modelgate.report.html.page import document, el

# The word for each status, in the order that models are shown.
_STATES = {"error": "not checked", "fail": "failed", "warning": "warnings", "pass": "passed", "skipped": "skipped"}
_TITLES = {"pass": "Passed", "fail": "Failed", "error": "Could not check"}
_FINDINGS_UNFOLDED = 10
_MODELS_UNFOLDED = 10
# The share at which a budget is highlighted. It is above what `init` leaves, whose headroom is a tenth.
_NEARLY_FULL = 0.95


def render(result: CheckResult) -> str:
    models = sorted(
        result.models, key=lambda model: (list(_STATES).index(_accepted.state_of(model)), model.diff is None)
    )
    facts = [display.plural(len(models), "model")]
    facts += [f"against {base}" for base in ((result.base_commit or "")[:12], result.baseline, result.against) if base]
    facts += [f"policy {result.policy}"] if result.policy else []
    accepted = _accepted.accepted_in(result)
    return document(
        "check",
        _title(result),
        facts,
        el(f"p.banner.{result.status}", verdict(result)),
        el("p.finding.error", *_lines(result.error)) if result.error else None,
        parts.section("Next", *_how_to_accept(result)),
        el("nav.models", *map(_link, models, range(len(models)))) if models[1:] else None,
        parts.section("Totals", *map(_total, _words.total_rows(result))),
        parts.section("The run", *_findings(result.findings, result)),
        parts.section("The config was loosened", parts.bullets(map(_loosening, accepted.loosened))),
        parts.section("Moved for the accepted change", parts.bullets(map(_loosening, accepted.limit_changes))),
        parts.section("Waivers", parts.bullets(map(described, result.waivers))),
        *(_model(model, place, len(models)) for place, model in enumerate(models)),
        parts.section("Notes", parts.bullets(result.notes)),
    )


def _how_to_accept(result: CheckResult) -> Iterator[Element]:
    if commands := _next_steps.accept_commands(result):
        yield el("p", "If this change is intended, run this and commit its edit:")
        yield el("pre", *(el("span.line", command) for command in commands))
        lines = (el("span.line", line) for line in _next_steps.config_edit(result).lines)
        yield el("details", el("summary", "Or edit the config by hand"), el("pre", *lines))


def _title(result: CheckResult) -> str:
    counts = Counter[str](model.status for model in result.models)
    told = [f"{counts[status]:,} {_STATES[status]}" for status in ("fail", "error") if counts[status]]
    return (
        f"{', '.join(told)}, of {len(result.models):,} models" if told and result.models[1:] else _TITLES[result.status]
    )


def _link(model: ModelResult, place: int) -> Element:
    state, rules = _accepted.state_of(model), list(dict.fromkeys(finding.rule for finding in model.findings))
    why = (
        textwrap.shorten(model.cause, 120, placeholder=" …", break_on_hyphens=False)
        if model.cause
        else display.listing(rules)
    )
    badge = el(f"span.badge.{state}", _STATES[state])
    return el("a", badge, el("span.name", model.path), el("span.muted", why), href=f"#model-{place}")


def _total(row: _words.TotalRow) -> Element:
    return el("div", el("p", str(row)), _budget(row.budget) if row.budget else None)


def _loosening(change: LimitChange) -> Element:
    where = [f"for {display.listing(change.models)}" if change.models else "", str(change.location or "")]
    return el("span", change.message, " ", el("span.muted", ", ".join(filter(None, where))))


def _model(model: ModelResult, place: int, count: int) -> Element:
    state, base = _accepted.state_of(model), None if model.change == "unchanged" else model.base
    size = model.metrics.get("file_bytes")
    change = " ".join(model.origin) if model.origin else model.change
    facts = [model.format, None if size is None else display.size(size), change]
    summary = el(
        "summary",
        el(f"span.badge.{state}", _STATES[state]),
        el("h2", model.path),
        el("span.muted", " · ".join(filter(None, facts))),
    )
    steps = (el("p", f"{step.replace('`', '')}.") for step in _next_steps.other_steps(model))
    details = el(
        "details.model",
        summary,
        el("p.finding.error", *_lines(model.cause)) if model.cause else None,
        el("p.hint", model.diff.summary) if model.diff else None,
        parts.section("Scores", _score_table(model), level=3),
        comparison.figures(base, None if model.change == "removed" else changes.side_of(model)),
        parts.section("Findings", *_findings(_words.in_order(model), model), hint=_words.cause(model), level=3),
        parts.section("If it is not intended" if _next_steps.to_accept(model) else "Next", *steps, level=3),
        parts.section("Budgets", *map(_budget, model.budgets), level=3),
        *(comparison.behaviour(behaviour, level=3) for behaviour in model.behaviour),
        *(comparison.explanation(model.diff, level=3) if model.diff else ()),
        parts.section("Skipped, assumed or incomplete", parts.bullets(_caveats(model)), level=3),
    )
    details.set("id", f"model-{place}")
    if place < _MODELS_UNFOLDED and (count == 1 or model.diff or state not in ("pass", "skipped")):
        details.set("open", "")
    return details


def _lines(text: str) -> list[Element]:
    return [el("span.line", line) for line in text.strip().splitlines()]


def _findings(findings: Sequence[Finding], owner: ModelResult | CheckResult) -> Iterator[Element]:
    yield from (_finding(finding, owner) for finding in findings[:_FINDINGS_UNFOLDED])
    if rest := findings[_FINDINGS_UNFOLDED:]:
        rules = display.listing(list(dict.fromkeys(finding.rule for finding in rest)))
        yield el(
            "details", el("summary", f"{len(rest):,} more, of {rules}"), *(_finding(finding, owner) for finding in rest)
        )


def _finding(finding: Finding, owner: ModelResult | CheckResult) -> Element:
    tone, label = ("pass", "accepted") if _accepted.is_accepted(finding, owner) else (finding.severity,) * 2
    title = el(
        "p.title",
        el(f"span.badge.{tone}", label),
        el("code", finding.rule),
        el("span.message", "unchecked: " if finding.kind == "unchecked" else "", finding.message),
        el("span.muted", str(finding.location)) if finding.location else None,
    )
    details = (el("p.muted", line) for line in finding.details)
    advice = el("p", *_lines(finding.advice)) if finding.advice else None
    return el(f"div.finding.{tone}", title, *details, advice)


def _budget(budget: Budget) -> Element:
    unit, over = changes.unit_of(budget.metric), budget.actual > budget.limit
    share = budget.actual / budget.limit if budget.limit > 0 else 1000 if over else 1
    # Rounded sizes could look equal.
    actual, limit = _words.amount(budget.actual, budget), _words.limit(budget)
    actual = unit.exact(budget.actual) if actual == limit and share != 1 else actual
    margin = _words.amount(abs(budget.actual - budget.limit), budget)
    return el(
        "div.budget",
        el("span.name", el("code", budget.rule), None if budget.subject is None else f" {budget.subject}"),
        parts.bar(share, "fail" if over else "warning" if share >= _NEARLY_FULL else "pass"),
        el("span.number", f"{actual} of {limit}"),
        el("span.number.up", f"{margin} over") if over else el("span.number.muted", f"{margin} left"),
    )


def _caveats(model: ModelResult) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for skip in model.telling_skips:
        by_reason.setdefault(skip.reason, []).append(skip.rule)
    yield from (f"Skipped {', '.join(rules)}: {reason}" for reason, rules in by_reason.items())
    yield from (f"Incomplete {changes.title_of(metric)}: {cause}" for metric, cause in model.incomplete.items())
    yield from (f"Assumed: {assumption}" for assumption in model.assumptions)
    yield from model.diff.notes if model.diff else ()


def _score_table(model: ModelResult) -> Element | None:
    rows = [[row.name, changes.arrows(row.values), row.limit, row.status] for row in _scores.rows(model)]
    titles = [
        parts.Column(title, "number" if title == "value" else "name") for title in ("score", "value", "limit", "")
    ]
    return parts.grid(titles, rows) if rows else None
