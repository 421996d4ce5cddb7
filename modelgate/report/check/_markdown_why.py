"""The Markdown that explains one model's change. `most` is how long a list may be."""

from collections.abc import Iterator, Sequence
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
    diff, said = model.diff, {line for finding in model.findings for line in finding.details}
    yield f"{code(model.path)}: {(prose(diff.summary) or 'changed') if diff else 'on its samples'}"
    told = [prose(f"values: {diff.values_summary}")] if diff and diff.values_summary else []
    for behaviour in model.behaviour[: min(most, _OPEN_ITEMS)]:
        remarks = islice(behaviour_words.remarks(behaviour, said), min(most, _OPEN_ITEMS))
        told.append("<br>".join(map(prose, (behaviour_words.headline(behaviour), *remarks))))
    yield "\n".join(f"- {line}" for line in told)
    if diff is None:
        return
    if len(diff.layers) > 1 and not diff.attribution:
        yield layers(diff, min(most, _OPEN_SHARES))
    if diff.attribution:
        yield _shares(diff.attribution[0], min(most, _OPEN_SHARES))
    room = min(most, _OPEN_ITEMS)
    interface = _unsaid(model, diff)
    lines = [*map(_interface, interface[:room])]
    lines += [f"Interface: {display.plural(len(interface) - room, 'more change')}"] if interface[room:] else []
    lines += map(prose, (parts := changes.part_lines(diff))[:room])
    lines += [f"and {display.plural(len(parts) - room, 'more key')}"] if parts[room:] else []
    lines += _operators(diff, room)
    notes = (note for note in diff.notes[:room] if note.removeprefix("assumed: ") not in model.assumptions)
    lines += [f"Note: {prose(note)}" for note in notes]
    yield "\n".join(f"- {line}" for line in lines)


def further_tables(model: ModelResult, most: int) -> Iterator[str]:
    if (diff := model.diff) is None:
        return
    if len(diff.layers) > (1 if diff.attribution else _OPEN_SHARES):
        yield layers(diff, min(most, _FOLDED_SHARES))
    for index, attribution in enumerate(diff.attribution[: min(most, _TABLES)]):
        if index or len(attribution.rows) > _OPEN_SHARES + 1:
            yield _shares(attribution, min(most, _FOLDED_SHARES))
    rest = _unsaid(model, diff)[min(most, _OPEN_ITEMS) :]
    yield bullets(map(_interface, rest), len(rest), most)


def _unsaid(model: ModelResult, diff: DiffResult) -> list[changes.InterfaceLine]:
    """Returns the interface changes that no finding has already told in the same words."""
    said = {finding.message for finding in model.findings}
    return [line for line in changes.interface_lines(diff) if line.text not in said]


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
