"""A check as a pull request comment or a job summary: one screen for the reviewer, and the rest folded away."""

from collections import Counter
from collections.abc import Iterator, Sequence

from modelgate.core import display
from modelgate.core.results.check import CheckResult, ModelResult
from modelgate.report.check import _markdown_parts as parts
from modelgate.report.check import _words
from modelgate.report.check._markdown_why import explanation, further_tables
from modelgate.report.markdown_text import code, folded, prose

# GitHub takes 65,536 characters. This leaves room for a comment's marker, however they are counted.
MOST_BYTES = 64_000
SELF_REPORTED = (
    "**This is the fork's own report.** The pull request's run made it, and a pull request can change what that run "
    "does. Nothing in it was verified here."
)
# How long any one list may be; each is tried in turn until the page fits. With none, only the verdict is left.
_LIST_LENGTHS = (200, 100, 50, 25, 12, 6, 3, 1, 0)
_OPEN_ROWS, _OPEN_FINDINGS, _OPEN_EXPLANATIONS = 10, 10, 3
_OUTCOMES = {"pass": "passed", "fail": "failed", "error": "could not check"}
_URGENCY = {"error": 0, "fail": 1, "pass": 2, "skipped": 3}


def render(result: CheckResult, key: str | None = None, caution: str | None = None) -> str:
    """Renders a check as Markdown.

    `key` tells several comments apart, and `caution` is Markdown to show under the verdict.
    """
    head = [_verdict(result, key), *([f"> {caution}"] if caution else [])]
    for most in _LIST_LENGTHS:
        body = _body(result, most) if most else ["The report is too large to show. `modelgate report` prints it."]
        page = "\n\n".join(filter(None, [*head, *body, _foot(result)])) + "\n"
        if len(page.encode()) <= MOST_BYTES:
            break
    return page


def _verdict(result: CheckResult, key: str | None) -> str:
    models = result.models
    statuses, total = Counter[str](model.status for model in models), display.plural(len(models), "model")
    severities = Counter[str](finding.severity for owner in result.owners for finding in owner.findings)
    facts = []
    if any(model.change for model in models):
        changed = sum(model.change not in (None, "unchanged") for model in models)
        share = f"{changed:,} of {total}" if changed < len(models) else total
        facts.append(f"{share} changed" if changed else "no model changed")
    elif checked := statuses["pass"] + statuses["fail"]:
        facts.append(f"{display.plural(checked, 'model')} checked")
    facts += [display.plural(severities[name], name) for name in ("error", "warning") if severities[name]]
    facts += [f"{display.plural(len(result.limit_changes), 'setting')} loosened"] if result.limit_changes else []
    name = f"modelgate {code(key)}" if key else "modelgate"
    unchecked = f" {display.plural(statuses['error'], 'model')}" if statuses["error"] else ""
    outcome = f"### {parts.MARKS[result.status]} {name} {_OUTCOMES[result.status]}{unchecked}"
    return f"{outcome}: {', '.join(facts)}" if facts else outcome


def _body(result: CheckResult, most: int) -> Iterator[str]:
    models = sorted(result.models, key=lambda model: (_URGENCY[model.status], not model.findings, -_growth(model)))
    news = [model for model in models if _is_news(model)]
    quiet = [model for model in models if not _is_news(model)]
    rows = [model for model in news if model.metrics or model.base]
    # With one model on the page, every line would repeat its name.
    named = len(news) > 1 or not rows
    yield parts.totals(result, min(most, _OPEN_ROWS))
    yield parts.figures(rows[: min(most, _OPEN_ROWS)])
    if rest := rows[min(most, _OPEN_ROWS) :]:
        yield from folded(display.plural(len(rest), "more model"), _table(rest, most))
    yield from _findings(result, news, named, most)
    yield from _why([model for model in news if model.diff or model.behaviour], most)
    if loosened := result.loosened_quietly:
        yield "#### Loosened in the config"
        yield parts.bullets(map(parts.loosening, loosened), len(loosened), most)
    if result.waivers:
        yield "#### Waivers"
        yield parts.bullets(map(parts.waiver, result.waivers), len(result.waivers), min(most, 10))
    yield parts.bullets((f"Note: {prose(note)}" for note in result.notes), len(result.notes), min(most, 10))
    warnings = parts.entries(quiet)
    title = display.plural(len(quiet), "unchanged model")
    title += f", with {display.plural(len(warnings), 'warning')}" if warnings else ""
    yield from folded(title, [*_table(quiet, most), parts.findings(warnings, True, most)] if quiet else [])
    yield from folded("More detail", [block for block in _detail(news, models, most) if block])


def _is_news(model: ModelResult) -> bool:
    return model.change != "unchanged" or model.status in ("fail", "error")


def _growth(model: ModelResult) -> float:
    before = model.base.metrics.get("file_bytes") if model.base else None
    return abs((model.metrics.get("file_bytes") or 0) - (before or 0))


def _table(models: Sequence[ModelResult], most: int) -> list[str]:
    return [parts.figures(models[:most]), parts.left_out(len(models) - most)]


def _findings(result: CheckResult, models: Sequence[ModelResult], named: bool, most: int) -> Iterator[str]:
    entries, room = (
        parts.entries([result, *models] if result.totals or result.error else [*models, result]),
        min(most, _OPEN_FINDINGS),
    )
    for title, failing in (("What failed", True), ("Warnings", False)):
        own = [entry for entry in entries if entry.fails == failing]
        if own:
            yield f"#### {title}"
            yield parts.findings(own[:room], named, most)
            if rest := own[room:]:
                yield from folded(f"{len(rest):,} more", [parts.findings(rest, named, most)])
            room = max(room - len(own), min(most, 3))
        if failing:
            failed = [model for model in models if model.status == "fail"]
            steps = list(filter(None, map(_words.next_step, failed)))
            yield "<br>".join(f"**Next:** {prose(step)}." for step in steps[: min(most, _OPEN_EXPLANATIONS)])
            yield from parts.acceptance(failed, most)


def _why(models: Sequence[ModelResult], most: int) -> Iterator[str]:
    if models:
        yield "#### Why"
    shown = min(most, _OPEN_EXPLANATIONS)
    for model in models[:shown]:
        yield from explanation(model, most)
    rest = models[shown:]
    blocks = [block for model in rest[:most] for block in explanation(model, most)]
    yield from folded(display.plural(len(rest), "more model"), blocks and [*blocks, parts.left_out(len(rest) - most)])


def _detail(news: Sequence[ModelResult], models: Sequence[ModelResult], most: int) -> Iterator[str]:
    for model in news[:most]:
        if blocks := [block for block in (parts.budgets(model, most), *further_tables(model, most)) if block]:
            yield from (f"**{code(model.path)}**", *blocks)
    yield parts.caveats(models, most)


def _foot(result: CheckResult) -> str:
    bases = []
    if commit := result.base_commit:
        # GitHub links a bare commit id, and shortens it.
        is_id = len(commit) in (40, 64) and not commit.strip("0123456789abcdef")
        bases.append(f"base commit {commit[:12] if is_id else code(commit)}")
    if result.baseline:
        bases.append(f"the baseline {code(result.baseline)}")
    bases += [code(result.against)] if result.against else []
    compared = any(model.change for model in result.models)
    base = f"Compared with {' and '.join(bases)}" if bases else "" if compared else "Not compared with a base"
    policy = f"policy {code(result.policy)}" if result.policy else ""
    return f"<sub>{' · '.join(filter(None, [base, policy, f'modelgate {prose(result.tool_version, 40)}']))}</sub>"
