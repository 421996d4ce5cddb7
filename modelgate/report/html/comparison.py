"""The parts that `diff` and a check against a base share."""

from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element

from modelgate.analysis.graph import scopes
from modelgate.core import display
from modelgate.core.results.diff import Attribution, Behaviour, DiffResult, LayerChange, Side, WeightChange
from modelgate.formats.registry import format_named
from modelgate.report import answers, changes
from modelgate.report.html import parts
from modelgate.report.html.page import el
from modelgate.report.html.parts import Cell, Column, Tile

_WEIGHT_COLUMNS = (
    Column("weight", "name"),
    Column("change"),
    Column("before"),
    Column("after"),
    Column("size", "number"),
    Column("difference", "change"),
    Column("values moved by", "number"),
    Column("was called", "name"),
)
_MOST_BARS = 30


def figures(old: Side | None, new: Side | None, metrics: Iterable[str] = changes.HEADLINE_METRICS) -> Element | None:
    found = []
    for row in changes.metric_changes(old, new, metrics):
        lines = []
        if old and row.old.text != row.new.text:
            change = el(f"span.{_tone(row.change)}", row.growth or "change unknown")
            lines = [change if row.moved else None, el("span.muted", f"was {row.old.text or 'unknown'}")]
        elif old and row.metric not in old.incomplete:
            lines = [el("span.muted", "no change")]
        found.append(parts.card(row.title, row.new.text or ("unknown" if new else "removed"), *lines))
    return parts.cards(found)


def _tone(change: str) -> str:
    return "up" if change.startswith("+") else "down" if change.startswith("-") else "muted"


def explanation(diff: DiffResult, level: int) -> Iterator[Element | None]:
    values = el("p", diff.values_summary[:1].upper() + diff.values_summary[1:]) if diff.values_summary else None
    yield parts.section(
        "Values", values, _chart(diff.layers[:_MOST_BARS], "change in each layer's weights"), level=level
    )
    weights = (*diff.weights, *diff.other_weights)
    tiles = [_tile(weight, diff.new.format or "") for weight in weights]
    # A check lists only the weights that changed.
    whole = bool(diff.other_weights) or sum(w.new_bytes for w in weights) == diff.new.metrics.get("weight_bytes")
    yield parts.section(
        "Weights by scope" if whole else "Changed weights by scope",
        parts.treemap({"Bytes": ("bytes", tiles)}),
        hint="Area is the larger of the size before and after. Select a scope to open it.",
        level=level,
    )
    operators = [(name, change.replace("->", "→")) for name, change in changes.operator_changes(diff)]
    yield parts.side_by_side(
        parts.section("Interface", parts.bullets(map(str, diff.interface)), level=level),
        parts.section("What travels with it", parts.bullets(changes.part_lines(diff)), level=level),
        parts.section("Operators", parts.grid((Column("operator", "name"), Column("change")), operators), level=level),
        *(_attribution(each, level) for each in diff.attribution if each.by != "weight"),
    )
    rows = [_row(weight) for weight in weights]
    yield parts.section(
        "Weights" if whole else "Changed weights", parts.table("weights", _WEIGHT_COLUMNS, rows), level=level
    )


def behaviour(found: Behaviour, level: int) -> Element | None:
    titles, rows = answers.output_rows(found)
    line = answers.headline(found)
    return parts.section(
        "Answers",
        el("p", el("b", line[:1].upper() + line[1:])),
        parts.bullets(answers.remarks(found)),
        parts.grid([Column(title, "number" if at else "name") for at, title in enumerate(titles)], rows)
        if titles[1:]
        else None,
        _chart(found.layers, "error by layer, on the worst sample", found.diverges_at),
        level=level,
    )


def _chart(layers: Sequence[LayerChange], title: str, marked: str | None = None) -> Element | None:
    largest = max((each.relative_change or 0 for each in layers), default=0) or 1
    bars = (
        el(
            "div.budget",
            el("span.name", el("code", display.shorten(each.name))),
            parts.bar((each.relative_change or 0) / largest, "fail" if each.name == marked else ""),
            el("span.number", answers.amount(each)),
            el("span.muted", each.note),
        )
        for each in layers
    )
    return el("div.layers", el("p.hint", title[:1].upper() + title[1:]), *bars) if layers else None


def _tile(weight: WeightChange, model_format: str) -> Tile:
    path = (*weight.scope, scopes.path(weight.name, format_named(model_format))[-1])
    note = " → ".join(dict.fromkeys(filter(None, _sides(weight))))
    return Tile(path, weight.new_bytes, note, weight.old_bytes, weight.change != "unchanged")


def _sides(weight: WeightChange) -> list[str]:
    both = ((weight.old_dtype, weight.old_shape), (weight.new_dtype, weight.new_shape))
    return [display.tensor(dtype, shape) if dtype else "" for dtype, shape in both]


def _row(weight: WeightChange) -> tuple[Cell, ...]:
    difference = weight.new_bytes - weight.old_bytes
    return (
        weight.name,
        "new values" if weight.change == "revalued" else weight.change,
        *_sides(weight),
        (display.size(weight.new_bytes), weight.new_bytes),
        (changes.signed(difference, "bytes") if difference else "", difference),
        (display.share(weight.relative_change), weight.relative_change) if weight.relative_change else "",
        "" if weight.old_name in (None, weight.name) else weight.old_name or "",
    )


def _attribution(attribution: Attribution, level: int) -> Element | None:
    unit = changes.unit_of(attribution.metric)
    columns = (Column(attribution.by, "name"), *(Column(title, "number") for title in ("before", "after", "change")))
    rows = [
        (
            el("span.muted", row.name) if row.remainder else row.name,
            display.amount(row.old, unit),
            display.amount(row.new, unit),
            el(f"span.{_tone(change := changes.signed(row.new - row.old, unit))}", change),
        )
        for row in attribution.rows
    ]
    title = changes.attribution_title(attribution)
    return parts.section(title[:1].upper() + title[1:], parts.grid(columns, rows), level=level)
