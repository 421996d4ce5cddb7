"""The tables and lists of a check's Markdown. `most` is how long a list may be."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from modelgate.core import display
from modelgate.core.errors import Location
from modelgate.core.results.check import NO_FINDING, Budget, CheckResult, Finding, LimitChange, ModelResult, Waiver
from modelgate.report import changes
from modelgate.report.check import _scores, _words
from modelgate.report.check._accepted import Accepted, is_accepted, state_of
from modelgate.report.check._waivers import described
from modelgate.report.markdown_text import code, prose, table

MARKS = {"pass": "✅", "fail": "❌", "error": "🚫", "skipped": "⏭️", "warning": "⚠️"}
_COLUMNS = {
    "file_bytes": "size",
    "compressed_bytes": "compressed",
    "params": "parameters",
    "macs": "MACs",
    "peak_activation_bytes": "peak memory",
    "arena_bytes": "arena",
    "serving_bytes": "serving memory",
}
_LINES_PER_FINDING = 6


class OwnedFinding(NamedTuple):
    owner: ModelResult | CheckResult
    # None if the entry is for the model's error, and not a finding.
    finding: Finding | None
    # Whether the entry fails the run, as a warning does too under `--strict`.
    fails: bool
    # The budgets that one cause broke, which are listed under it.
    together: Sequence[Finding] = ()


def scores(models: Sequence[ModelResult], most: int) -> str:
    """Tabulates the scores of some models with their limits, the broken ones first."""
    found = [(model, row) for model in models for row in _scores.rows(model)]
    found.sort(key=lambda pair: pair[1].status == "pass")
    is_named = len(models) > 1
    rows = [
        [
            MARKS.get(row.status, MARKS["warning"]),
            *[code(model.path)] * is_named,
            code(row.name) if row.name in model.scores else row.name,
            changes.arrows(row.values),
            prose(row.limit),
        ]
        for model, row in found[:most]
    ]
    head = ["", *["model"] * is_named, "score", "value", "limit"]
    blocks = table(head, "<" * (len(head) - 2) + "><", rows), left_out(len(found) - most)
    return "\n\n".join(filter(None, blocks)) if rows else ""


def left_out(count: int) -> str:
    return f"*And {count:,} more, which the JSON report lists.*" if count > 0 else ""


def bullets(items: Iterable[str], count: int, most: int) -> str:
    return "\n".join(f"- {item}" for item in (*islice(items, most), left_out(count - most)) if item)


def has_new_figures(model: ModelResult) -> bool:
    """Says whether a model's row would tell anything: it has no earlier version, is removed, or a figure differs."""
    if model.base is None or model.change == "removed":
        return bool(model.metrics or model.base)
    rows = changes.metric_changes(model.base, changes.side_of(model), _COLUMNS)
    return any(row.moved or row.old.text != row.new.text for row in rows)


def figures(models: Sequence[ModelResult]) -> str:
    """Returns a table with a row for each model, and a column for each headline metric that one of them has."""
    if not models:
        return ""
    cells = [_cells(model) for model in models]
    metrics = [metric for metric in _COLUMNS if any(metric in own for own in cells)]
    # The arena is the exact figure that the activation peak only estimates, so the peak is left out.
    if all("arena_bytes" in own or "peak_activation_bytes" not in own for own in cells):
        metrics = [metric for metric in metrics if metric != "peak_activation_bytes"]
    rows = [
        [label(model), *(own.get(metric, "") for metric in metrics)] for model, own in zip(models, cells, strict=True)
    ]
    return table(["model", *map(_COLUMNS.__getitem__, metrics)], "<" + ">" * len(metrics), rows)


def totals(result: CheckResult, most: int, *, with_news: bool) -> str:
    """Tabulates the totals that moved, have a finding or have no base; or else the others."""
    rows = []
    for row in _words.total_rows(result):
        own = [
            finding
            for finding in result.findings
            if (finding.total, finding.policy) == (row.total.name, row.total.policy)
        ]
        if with_news != bool(own or row.change.moved or not row.total.compared):
            continue
        own = [finding for finding in own if not is_accepted(finding, result)]
        mark = MARKS[
            "fail" if any(finding.fails(row.total.strict) for finding in own) else "warning" if own else "pass"
        ]
        figure = row.change
        size = f"{figure.old.text} → **{figure.new.text}**<br>{figure.change}" if figure.moved else figure.new.text
        used = f"{_share(row.budget)} of {_words.limit(row.budget)}" if row.budget else ""
        rows.append(
            [f"{mark} {prose(row.name, 80)}<br>{row.members}", figure.title, size.replace("<0.1%", "&lt;0.1%"), used]
        )
    listed = table(["total", "figure", "sum", "budget"], "<<>>", rows[:most]) if rows else ""
    return f"{listed}\n\n{left_out(len(rows) - most)}".strip()


def waiver(given: Waiver) -> str:
    return f"{MARKS['warning'] + ' ' if given.ends_soon else ''}{prose(described(given))}"


def label(model: ModelResult) -> str:
    mark = MARKS[state_of(model)]
    facts: list[str] = [model.change] if model.change and model.change != "unchanged" else []
    if model.origin:
        facts = [f"{model.origin[0]} {code(model.origin[1])}"]
    elif model.change == "added" and model.format and not model.seems:
        facts.append(prose(model.format))
    facts += ["not read"] if model.status == "skipped" else []
    facts += [f"not read: {prose(model.seems)}"] if model.seems else []
    return f"{mark} {code(model.path)}" + (f"<br>{', '.join(facts)}" if facts else "")


def _cells(model: ModelResult) -> dict[str, str]:
    base, cells = model.base, {}
    for row in changes.metric_changes(base, changes.side_of(model), _COLUMNS):
        old, new = (side.text if side.says_something else "unknown" for side in (row.old, row.new))
        if row.moved:
            lines = [f"{old} → **{new}**", row.growth or "change unknown"]
        elif model.change == "removed":
            lines = [f"was {old}"]
        elif base and old != new:
            lines = [f"{old} → **{new}**"]
        else:
            lines = [new]
        own = (budget for budget in model.budgets if _is_whole(budget) and budget.metric == row.metric)
        lines += [f"{_share(budget)} of budget" for budget in islice(own, 1)]
        cells[row.metric] = "<br>".join(filter(None, lines)).replace("<0.1%", "&lt;0.1%")
    return cells


def _is_whole(budget: Budget) -> bool:
    return budget.subject is None and budget.rule == f"max-{budget.metric.replace('_', '-')}"


def _share(budget: Budget) -> str:
    """Formats a budget's use as a percentage, rounded away from 100% so that only an exact fit reads as 100%."""
    if budget.actual > budget.limit:
        return f"**{-(-100 * budget.actual // budget.limit):,}%**" if budget.limit > 0 else "**more than all**"
    return f"{100 * budget.actual // budget.limit if budget.limit else 100:,}%"


def budgets(model: ModelResult, most: int) -> str:
    """Tabulates a model's budgets, fullest first."""
    own = sorted(model.budgets, key=lambda budget: -budget.actual / max(budget.limit, 1))
    rows = [
        [
            code(budget.rule) + (f" {code(budget.subject)}" if budget.subject is not None else ""),
            _words.amount(budget.actual, budget),
            _words.limit(budget),
            _share(budget),
        ]
        for budget in own[:most]
    ]
    listed = table(["budget", "now", "limit", "used"], "<>>>", rows) if rows else ""
    return f"{listed}\n\n{left_out(len(own) - most)}".strip()


def entries(owners: Iterable[ModelResult | CheckResult]) -> list[OwnedFinding]:
    """Lists the findings, one of each model and rule first, so that a rule with many does not crowd out the others."""
    ranked = []
    for model in owners:
        strict = model.fails_without_error
        if model.error or (strict and not model.findings):
            ranked.append((0, OwnedFinding(model, None, True)))
        seen = Counter[str]()
        findings: Sequence[Finding] = model.findings
        if isinstance(model, ModelResult) and _words.cause(model):
            count, findings = len(_words.breaches(model)), _words.in_order(model)
            together, findings = findings[:count], findings[count:]
            ranked.append(
                (0, OwnedFinding(model, together[0], any(member.fails(strict) for member in together), together))
            )
        for finding in (finding for finding in findings if not is_accepted(finding, model)):
            seen[finding.rule] += 1
            # The first few stay together: they read as one.
            ranked.append((seen[finding.rule] // 4, OwnedFinding(model, finding, finding.fails(strict))))
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]


def findings(listed: Sequence[OwnedFinding], named: bool, most: int) -> str:
    return bullets((_entry(entry, named, most) for entry in listed), len(listed), most)


def _entry(entry: OwnedFinding, named: bool, most: int) -> str:
    finding, model = entry.finding, entry.owner if isinstance(entry.owner, ModelResult) else None
    name = f"{code(model.path)} " if named and model else ""
    room = min(most, _LINES_PER_FINDING)
    if finding is None:
        lines = (model.cause if model else entry.owner.error) or NO_FINDING
        return f"{name}**{'Could not check' if model else 'Stopped'}:** " + "<br>".join(
            map(prose, lines.split("\n", room - 1))
        )
    if model and entry.together:
        lines_of = (
            _entry(OwnedFinding(model, finding, entry.fails and finding.fails(model.fails_without_error)), False, most)
            for finding in entry.together[:most]
        )
        return "\n  - ".join([f"{name}**Cause:** {prose(_words.cause(model) or '')}:", *lines_of])
    remark = " (unchecked)" if finding.kind == "unchecked" else ""
    remark += " (a warning, in a strict check)" if entry.fails and finding.severity == "warning" else ""
    message = prose(finding.message, name=finding.subject)
    first = f"{name}**{code(finding.rule)}**{remark}: {message}{_where(finding.location)}"
    advice = (finding.advice or "").strip().split("\n", room - 1)
    return "<br>".join([first, *filter(None, map(prose, (*finding.details[:room], *advice)))])


def _where(location: Location | None) -> str:
    return f" · {code(str(location))}" if location and not location.in_pack else ""


def accepted(found: Accepted, most: int) -> str:
    """Lists what each accepted change does to the model's callers, and the limits that were moved for it."""
    items = []
    for path, own in islice(found.findings.items(), most):
        lines = [prose(finding.message, name=finding.subject) for finding in own[: min(most, _LINES_PER_FINDING)]]
        lines += [f"and {len(own) - len(lines):,} more"] if own[len(lines) :] else []
        items.append(f"{code(path)}: {'<br>'.join(lines)}" if path else "<br>".join(lines))
    items += map(limit_change, found.limit_changes[:most])
    return bullets(items, len(found.findings) + len(found.limit_changes), most)


def limit_change(change: LimitChange) -> str:
    names = ", ".join(map(code, change.models[:3]))
    names += f" and {len(change.models) - 3:,} more" if change.models[3:] else ""
    return f"{prose(change.message)}{f', for {names}' if names else ''}{_where(change.location)}"


def caveats(models: Sequence[ModelResult], most: int) -> str:
    """Returns the list of what was skipped, assumed or partly measured, with each item once for all its models."""
    shared = defaultdict[str, list[str]](list)
    for model in models:
        skipped = defaultdict[str, list[str]](list)
        for skip in model.telling_skips:
            skipped[skip.reason].append(skip.rule)
        partial = defaultdict[str, list[str]](list)
        # Only a figure that the page shows needs its caveats.
        is_shown = model.change != "unchanged"
        for metric, cause in model.incomplete.items():
            if is_shown and (metric in _COLUMNS or any(budget.metric == metric for budget in model.budgets)):
                partial[cause].append(changes.title_of(metric))
        lines = [f"incomplete {display.listing(titles, 6)}: {cause}" for cause, titles in partial.items()]
        lines += [f"assumed {assumption}" for assumption in model.assumptions if is_shown]
        lines += [f"skipped {display.listing(rules, 6)}: {reason}" for reason, rules in skipped.items()]
        for line in lines:
            shared[line].append(model.path)
    items = (
        f"{code(paths[0]) if len(paths) == 1 else display.plural(len(paths), 'model')}: {prose(line)}"
        for line, paths in shared.items()
    )
    return bullets(items, len(shared), most)
