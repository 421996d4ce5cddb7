"""The Markdown that explains one model's change. `most` is how long a list may be."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from modelgate.core import display
from modelgate.core.results.check import ModelResult
from modelgate.core.results.diff import Attribution, DiffResult, Share
from modelgate.report import behaviour_words, changes
from modelgate.report.check._markdown_parts import bullets
from modelgate.report.diff.markdown import layers
from modelgate.report.markdown_text import code, prose, table

_OPEN_SHARES, _FOLDED_SHARES, _OPEN_ITEMS, _TABLES = 5, 20, 8, 6


def explanation(model: ModelResult, most: int) -> Iterator[str]:
    """Yields a sentence that says what happened to a model, and a list of the particulars."""
    diff, said = model.diff, {line for finding in model.findings for line in finding.details}
    yield f"{code(model.path)}: {_summary(model)}"
    told = [prose(f"Values: {diff.values_summary}")] if diff and diff.values_summary else []
    for behaviour in model.behaviour[: min(most, _OPEN_ITEMS)]:
        remarks = islice(behaviour_words.remarks(behaviour, said), min(most, _OPEN_ITEMS))
        told.append("<br>".join(map(prose, (behaviour_words.headline(behaviour, not model.scores), *remarks))))
    yield "\n".join(f"- {line}" for line in (*told, *(_particulars(model, diff, most) if diff else ())))


def _summary(model: ModelResult) -> str:
    facts = [f"{model.origin[0]} {code(model.origin[1])}"] if model.origin else []
    if model.diff:
        facts.append(prose(model.diff.summary) or "changed")
    elif not facts:
        facts.append(model.change or "on its samples")
    facts += [f"not read: {prose(model.seems)}"] if model.seems else []
    return "; ".join(facts)


def largest_shares(model: ModelResult, most: int, *, is_named: bool) -> Iterator[str]:
    """Yields the table that says where a model grew or shrank most."""
    if model.diff and (attribution := _open_attribution(model.diff)):
        yield from [f"**{code(model.path)}**"] if is_named else []
        yield _shares(attribution, min(most, _OPEN_SHARES))


def _open_attribution(diff: DiffResult) -> Attribution | None:
    """Returns the first attribution if it explains a growth: one of 1% or more, of which its names hold a good part."""
    if not diff.attribution:
        return None
    first = diff.attribution[0]
    growth = sum(share.new - share.old for share in first.rows)
    named = sum(share.new - share.old for share in first.rows if not share.remainder)
    is_growth = growth > 0 and 100 * growth >= (diff.old.metrics.get(first.metric) or 0)
    return first if is_growth and 4 * named >= growth else None


def _particulars(model: ModelResult, diff: DiffResult, most: int) -> list[str]:
    room = min(most, _OPEN_ITEMS)
    interface = _unsaid(model, diff)
    lines = [*map(_interface, interface[:room])]
    lines += [f"Interface: {display.plural(len(interface) - room, 'more change')}"] if interface[room:] else []
    lines += map(prose, (parts := changes.part_lines(diff))[:room])
    lines += [f"and {display.plural(len(parts) - room, 'more key')}"] if parts[room:] else []
    lines += _operators(diff, room)
    notes = (note for note in diff.notes[:room] if note.removeprefix("assumed: ") not in model.assumptions)
    lines += [f"Note: {prose(note)}" for note in notes]
    return lines


def further_tables(model: ModelResult, most: int) -> Iterator[str]:
    if (diff := model.diff) is None:
        return
    if len(diff.layers) > 1:
        yield layers(diff, min(most, _FOLDED_SHARES))
    for attribution in diff.attribution[: min(most, _TABLES)]:
        is_shown_whole = attribution is _open_attribution(diff) and len(attribution.rows) <= _OPEN_SHARES + 1
        if not is_shown_whole and not all(share.remainder for share in attribution.rows):
            yield _shares(attribution, min(most, _FOLDED_SHARES))
    rest = _unsaid(model, diff)[min(most, _OPEN_ITEMS) :]
    yield bullets(map(_interface, rest), len(rest), most)


def _unsaid(model: ModelResult, diff: DiffResult) -> list[changes.InterfaceLine]:
    """Returns the interface changes that neither a finding nor the summary has told already."""
    said = {finding.message for finding in model.findings}
    # The summary names the files that came and went, and counts the weights that were resized or retyped.
    counted = {change.name for change in diff.weights if change.change in ("resized", "retyped")}
    rest = (
        change
        for change in diff.interface
        if change.role != "file" and not (change.role == "weight" and change.name in counted)
    )
    return [line for line in changes.interface_lines(replace(diff, interface=tuple(rest))) if line.text not in said]


def _interface(line: changes.InterfaceLine) -> str:
    return f"Interface: {prose(line.text, name=line.name)}"


def _operators(diff: DiffResult, room: int) -> list[str]:
    changed = list(changes.operator_changes(diff))
    listed = [f"{code(name)} ({prose(what)})" for name, what in changed[:room]]
    listed += [f"and {len(changed) - room:,} more"] if changed[room:] else []
    return [f"Operators: {', '.join(listed)}"] if listed else []


def _shares(attribution: Attribution, room: int) -> str:
    unit, shares = changes.unit_of(attribution.metric), _cut(attribution.rows, room)
    # A note tells the before and after better than two sizes, and both would not fit a comment's width.
    noted = any(share.note for share in shares)
    rows = [
        [
            prose(share.name) if share.remainder else code(share.name, 56),
            *([prose(share.note or "", 160)] if noted else [unit.show(n) for n in (share.old, share.new)]),
            unit.signed(share.new - share.old),
        ]
        for share in shares
    ]
    middle, align = (["what happened"], "<<>") if noted else (["before", "after"], "<>>>")
    return table([prose(changes.attribution_title(attribution), 80), *middle, "change"], align, rows)


def _cut(shares: Sequence[Share], room: int) -> Sequence[Share]:
    """Returns the rows that fit in `room`, with the others summed into the remainder so that the rows still add up."""
    if len(shares) <= room + 1:
        return shares
    rest = shares[room:]
    old, new = sum(share.old for share in rest), sum(share.new for share in rest)
    return [*shares[:room], Share("everything else", old, new, remainder=True)]
