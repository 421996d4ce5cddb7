"""A check as a pull request comment or a job summary: one screen for the reviewer, and the rest folded away."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from modelgate.core import display
from modelgate.core.results.check import CheckResult, ModelResult
from modelgate.report.check import _accepted, _next_steps
from modelgate.report.check import _markdown_parts as parts
from modelgate.report.check._markdown_why import explanation, further_tables, largest_shares
from modelgate.report.markdown_text import block, code, folded, prose

# GitHub takes 65,536 characters. This leaves room for a comment's marker, however they are counted.
MOST_BYTES = 64_000
SELF_REPORTED = (
    "**This is the fork's own report.** The pull request's run made it, and a pull request can change what that run "
    "does. Nothing in it was verified here."
)
# How long any one list may be; each is tried in turn until the page fits. With none, only the verdict is left.
_LIST_LENGTHS = (200, 100, 50, 25, 12, 6, 3, 1, 0)
_OPEN_ROWS, _OPEN_FINDINGS, _OPEN_EXPLANATIONS = 10, 10, 3
_LONGEST_COMMAND = 2000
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
    accepted = _accepted.accepted_in(result)
    facts = []
    if any(model.change for model in models):
        changed = sum(model.change not in (None, "unchanged") for model in models)
        share = f"{changed:,} of {total}" if changed < len(models) else total
        facts.append(f"{share} changed" if changed else "no model changed")
    elif checked := statuses["pass"] + statuses["fail"]:
        facts.append(f"{display.plural(checked, 'model')} checked")
    facts += [display.plural(count, name) for name, count in _accepted.counts(result).items()]
    if loosened := len(accepted.loosened) + len(result.limit_changes) - len(result.loosened_quietly):
        facts.append(f"{display.plural(loosened, 'setting')} loosened")
    name = f"modelgate {code(key)}" if key else "modelgate"
    unchecked = f" {display.plural(statuses['error'], 'model')}" if statuses["error"] else ""
    outcome = f"### {parts.MARKS[result.status]} {name} {_OUTCOMES[result.status]}{unchecked}"
    return f"{outcome}: {', '.join(facts)}" if facts else outcome


def _body(result: CheckResult, most: int) -> Iterator[str]:
    models = sorted(result.models, key=lambda model: (_URGENCY[model.status], not model.findings, -_growth(model)))
    entries = parts.entries([result, *models] if result.totals or result.error else [*models, result])
    accepted, failing = _accepted.accepted_in(result), [entry for entry in entries if entry.fails]
    yield from _findings("What failed", failing, min(most, _OPEN_FINDINGS), most)
    yield from _steps(result, models, most)
    warnings = sorted((entry for entry in entries if not entry.fails), key=_distance_from_change)
    yield from _findings("What to look at", warnings, max(min(most, _OPEN_FINDINGS) - len(failing), min(most, 3)), most)
    if loosened := accepted.loosened:
        yield "#### Loosened in the config"
        yield parts.bullets(
            (f"{parts.MARKS['warning']} {parts.limit_change(change)}" for change in loosened), len(loosened), most
        )
    if result.waivers:
        yield "#### Waivers"
        yield parts.bullets(map(parts.waiver, result.waivers), len(result.waivers), min(most, 10))
    if accepted.findings or accepted.limit_changes:
        yield "#### Accepted"
        yield parts.accepted(accepted, most)
    # Of a model that could not be read, the error has said all.
    changed = [
        model
        for model in models
        if model.change != "unchanged" and (model.metrics or model.origin or model.change == "removed")
    ]
    yield from _changes(result, changed, most)
    yield parts.bullets((f"Note: {prose(note)}" for note in result.notes), len(result.notes), min(most, 10))
    quiet = [model for model in models if not _is_news(model)]
    names = parts.bullets(map(parts.label, quiet), len(quiet), most)
    yield from folded(display.plural(len(quiet), "unchanged model"), [names] if quiet else [])
    yield from folded("More detail", list(filter(None, _detail(result, models, most))))


def _is_news(model: ModelResult) -> bool:
    return model.change != "unchanged" or model.status in ("fail", "error") or bool(model.findings)


def _distance_from_change(entry: parts.OwnedFinding) -> tuple[bool, bool]:
    """Returns a sort key that puts the warnings on the change first, and those on unchanged models last."""
    is_unchanged = isinstance(entry.owner, ModelResult) and entry.owner.change == "unchanged"
    return is_unchanged, not (entry.finding and entry.finding.of_change)


def _growth(model: ModelResult) -> float:
    before = model.base.metrics.get("file_bytes") if model.base else None
    return abs((model.metrics.get("file_bytes") or 0) - (before or 0))


def _findings(title: str, entries: Sequence[parts.OwnedFinding], room: int, most: int) -> Iterator[str]:
    if not entries:
        return
    owner = entries[0].owner
    # With one model in the list, every line would repeat its name.
    only = owner if isinstance(owner, ModelResult) and all(entry.owner is owner for entry in entries) else None
    yield f"#### {title} in {code(only.path)}" if only else f"#### {title}"
    yield parts.findings(entries[:room], not only, most)
    if rest := entries[room:]:
        yield from folded(f"{len(rest):,} more", [parts.findings(rest, not only, most)])


def _steps(result: CheckResult, models: Sequence[ModelResult], most: int) -> Iterator[str]:
    commands, room = _next_steps.accept_commands(result), min(most, _OPEN_EXPLANATIONS)
    failed, lines = [model for model in models if model.status == "fail"], []
    if commands:
        quoted = " and ".join(code(command, _LONGEST_COMMAND) for command in commands[:most])
        lines.append(f"**Next:** if this is intended, run {quoted} and commit its edit.")
    steps = ((model, step) for model in failed for step in _next_steps.other_steps(model))
    for model, step in islice(steps, room):
        name = f" for {code(model.path)}" if failed[1:] else ""
        opening = "If it is not," if _next_steps.to_accept(model) else f"**Next{name}:**"
        lines.append(f"{opening} {prose(step)}.")
    yield "<br>".join(lines)
    yield from folded("Or edit the config by hand", list(_by_hand(_next_steps.config_edit(result), most)))


def _by_hand(edit: _next_steps.Edit, most: int) -> Iterator[str]:
    if edit.moved:
        settings = ((finding.location, f"{finding.rule}: {finding.passes_with}") for finding in edit.moved)
        items = (f"At {code(str(place))}, write {code(line, _LONGEST_COMMAND)}" for place, line in settings)
        yield parts.bullets(items, len(edit.moved), most)
    if edit.accepted:
        yield "Add this. If the config has `accept:` already, put the lines under it, in place of a model's older line."
        yield block(["accept:", *(f"  {line}" for line in edit.accepted[:most])], "yaml")
        yield parts.left_out(len(edit.accepted) - most)


def _changes(result: CheckResult, models: Sequence[ModelResult], most: int) -> Iterator[str]:
    rows, room = [model for model in models if parts.has_new_figures(model)], min(most, _OPEN_ROWS)
    in_table = {id(model) for model in rows}
    explained = [model for model in models if model.diff or model.behaviour or id(model) not in in_table]
    totals = parts.totals(result, room, with_news=True)
    if models or totals:
        yield "#### What changed" if any(model.change for model in result.models) else "#### What was checked"
    yield parts.scores(models, most)
    shown = min(most, _OPEN_EXPLANATIONS)
    for model in explained[:shown]:
        yield from explanation(model, most)
    rest = explained[shown:]
    blocks = [text for model in rest[:most] for text in explanation(model, most)]
    yield from folded(display.plural(len(rest), "more model"), blocks and [*blocks, parts.left_out(len(rest) - most)])
    yield from (totals, parts.figures(rows[:room]))
    if more := rows[room:]:
        title = f"The figures of {display.plural(len(more), 'more model')}"
        yield from folded(title, [parts.figures(more[:most]), parts.left_out(len(more) - most)])
    for model in explained[:shown]:
        yield from largest_shares(model, most, is_named=len(models) > 1)


def _detail(result: CheckResult, models: Sequence[ModelResult], most: int) -> Iterator[str]:
    yield parts.totals(result, most, with_news=False)
    changed = [model for model in models if model.change != "unchanged"]
    for model in changed[:most]:
        tables = parts.budgets(model, most), *further_tables(model, most)
        if blocks := [table for table in tables if table]:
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
