"""A diff for the terminal."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from modelgate.core import display
from modelgate.core.display import inert
from modelgate.report import behaviour_words, changes
from modelgate.report.changes import MetricChange
from modelgate.report.terminal import columns, page, paint

if TYPE_CHECKING:
    from modelgate.core.results.diff import Attribution, Behaviour, DiffResult

_MOST_LINES, _BRIEF_LAYERS = 20, 3


def render(result: DiffResult) -> str:
    title = paint(inert(f"{result.old.path} -> {result.new.path}"), "bold")
    alarm = [paint(inert(line), "red") for line in [behaviour_words.alarm(result.behaviour)] if line]
    blocks = [
        [title, *alarm, inert(result.summary), *_values(result, "")],
        metric_table(changes.telling_metrics(result)),
    ]
    if result.behaviour:
        titles, rows = behaviour_words.output_rows(result.behaviour)
        table = columns([titles, *rows], "<" + ">" * (len(titles) - 1))
        blocks.insert(1, [*behaviour(result.behaviour, ""), *table])
    blocks.append(_section("values by layer", _layers(result, _MOST_LINES, "  ")))
    blocks += [
        _section(changes.attribution_title(attribution), _shares(attribution, "  "))
        for attribution in result.attribution
    ]
    blocks.append(_section("function", _listed([inert(f"  {line}") for line in result.function])))
    blocks.append(_section("interface", _listed([inert(f"  {line.text}") for line in changes.interface_lines(result)])))
    blocks.append(_section("what travels with it", _parts(result, "  ")))
    blocks.append(_section("operators", _listed(columns(list(changes.operator_changes(result)), "<<"))))
    blocks.append([paint(inert(note), "dim") for note in changes.diff_notes(result)])
    return page(line for block in blocks if block for line in ("", *block))


def brief(result: DiffResult) -> Iterator[str]:
    """Yields the short form of a diff, which a check shows under the model's name."""
    yield inert(f"  {result.summary}")
    yield from (*_values(result, "  "), *_layers(result, _BRIEF_LAYERS, "    "))
    yield from metric_table([row for row in changes.metric_changes(result.old, result.new) if row.change], "    ")
    for attribution in result.attribution[:1]:
        yield inert(f"  {changes.attribution_title(attribution)}:")
        yield from _shares(attribution, "    ")
    yield from _parts(result, "  ")
    yield from (paint(inert(f"  {note}"), "dim") for note in result.notes)


def behaviour(found: Behaviour, indent: str, said: Collection[str] = (), with_scores: bool = True) -> list[str]:
    lines = [
        behaviour_words.headline(found, with_scores),
        *(f"  {line}" for line in behaviour_words.remarks(found, said)),
    ]
    return [inert(indent + line) for line in lines]


def _values(result: DiffResult, indent: str) -> list[str]:
    return [inert(f"{indent}values: {result.values_summary}")] if result.values_summary else []


def _parts(result: DiffResult, indent: str) -> list[str]:
    return _listed([inert(indent + line) for line in changes.part_lines(result)])


def _layers(result: DiffResult, most: int, indent: str) -> list[str]:
    rows = [
        (behaviour_words.amount(layer), display.shorten(layer.name), layer.note or "") for layer in result.layers[:most]
    ]
    more = [f"{indent}and {display.plural(len(result.layers) - most, 'more layer')}"] if result.layers[most:] else []
    return [*columns(rows, "><<", indent), *more]


def metric_table(rows: Sequence[MetricChange], indent: str = "  ") -> list[str]:
    cells = [(row.title, row.old.text or "none", "->", row.new.text or "none", row.change) for row in rows]
    return columns(cells, "<><><", indent)


def _shares(attribution: Attribution, indent: str) -> list[str]:
    unit = changes.unit_of(attribution.metric)
    rows = [
        (unit.signed(row.new - row.old), display.shorten(row.name), changes.share_detail(row, unit))
        for row in attribution.rows
    ]
    return columns(rows, "><<", indent)


def _section(title: str, lines: list[str]) -> list[str]:
    return [paint(inert(title), "bold"), *lines] if lines else []


def _listed(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"  and {more:,} more; --format json lists all"] if more > 0 else lines
