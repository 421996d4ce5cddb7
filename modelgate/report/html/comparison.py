"""The parts that `diff` and a check against a base share."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from xml.etree.ElementTree import Element

from modelgate.analysis.graph import scopes
from modelgate.core import display
from modelgate.core.results.diff import Attribution, Behaviour, DiffResult, LayerChange, WeightChange
from modelgate.core.results.metrics import Side
from modelgate.core.units import BYTES, Unit
from modelgate.formats.registry import format_named
from modelgate.report import behaviour_words, changes
from modelgate.report.html import parts
from modelgate.report.html.page import Child, el
from modelgate.report.html.parts import Cell, Column, Tile, TreemapView

_WEIGHT_COLUMNS = (
    Column("weight", "name"),
    Column("change"),
    Column("before"),
    Column("after"),
    Column("size", "number"),
    Column("difference", "change"),
    Column("values moved by", "number"),
    Column("name in the file", "name"),
    Column("was called", "name"),
)
_MOST_BARS = 30


def figures(old: Side | None, new: Side | None, metrics: Iterable[str] = changes.HEADLINE_METRICS) -> Element | None:
    found = []
    for row in changes.metric_changes(old, new, metrics):
        lines = []
        if old and (row.moved or row.old.text != row.new.text):
            change = el(f"span.{_tone(row.change)}", row.growth or "change unknown")
            lines = [change if row.moved else None, el("span.muted", f"was {row.old.text or 'unknown'}")]
        elif old and row.metric not in old.incomplete:
            lines = [el("span.muted", "no change")]
        found.append(parts.card(row.title, row.new.text or ("unknown" if new else "removed"), *lines))
    return parts.cards(found)


def _tone(change: str) -> str:
    return "up" if change.startswith("+") else "down" if change.startswith("-") else "muted"


def explanation(diff: DiffResult, level: int) -> Iterator[Element | None]:
    by_weight = [attribution for attribution in diff.attribution if attribution.by == "weight"]
    yield from (_attribution(attribution, level) for attribution in by_weight)
    names = [layer.name for layer in diff.layers]
    values = el("p", parts.sentence(diff.values_summary, names)) if diff.values_summary else None
    chart, rest = _chart(diff.layers[:_MOST_BARS], "change in each layer's weights"), diff.layers[_MOST_BARS:]
    more = el("p.muted", f"and {display.plural(len(rest), 'more layer')}") if rest else None
    yield parts.section("Values", values, chart, more, level=level)
    by_size = sorted(diff.weights, key=lambda weight: (-abs(weight.new_bytes - weight.old_bytes), _in_order(weight)))
    weights = (*by_size, *sorted(diff.other_weights, key=_in_order))
    tiles = [_tile(weight, diff.new.format or "") for weight in weights]
    # A check lists only the weights that changed.
    whole = bool(diff.other_weights) or sum(w.new_bytes for w in weights) == diff.new.metrics.get("weight_bytes")
    yield parts.section(
        "Weights by scope" if whole else "Changed weights by scope",
        parts.treemap(TreemapView("Bytes", BYTES, tiles)),
        hint="Area is the larger of the size before and after. Select a scope to open it.",
        level=level,
    )
    operators = [(name, changes.arrows(change)) for name, change in changes.operator_changes(diff)]
    yield parts.side_by_side(
        parts.section("Function", parts.bullets(diff.function), level=level),
        parts.section("Interface", parts.bullets(line.text for line in changes.interface_lines(diff)), level=level),
        parts.section("What travels with it", parts.bullets(changes.part_lines(diff)), level=level),
        parts.section("Operators", parts.grid((Column("operator", "name"), Column("change")), operators), level=level),
        *(_attribution(attribution, level) for attribution in diff.attribution if attribution not in by_weight),
    )
    rows, paths = list(map(_row, weights)), ["/".join(tile.path) for tile in tiles]
    table = parts.table("weights", _WEIGHT_COLUMNS, rows, keywords=paths)
    yield parts.section("Weights" if whole else "Changed weights", table, level=level)


def behaviour(found: Behaviour, level: int) -> Element | None:
    titles, rows = behaviour_words.output_rows(found)
    rows = [[name, *map(changes.arrows, rest)] for name, *rest in rows]
    line = changes.arrows(behaviour_words.headline(found))
    return parts.section(
        "Answers",
        el("p", el("b", parts.sentence(line))),
        parts.bullets(behaviour_words.remarks(found)),
        parts.grid([Column(title, "number" if at else "name") for at, title in enumerate(titles)], rows)
        if titles[1:]
        else None,
        _chart(found.layers, "error by layer, on the worst sample", found.diverges_at),
        level=level,
    )


def _chart(layers: Sequence[LayerChange], title: str, marked: str | None = None) -> Element | None:
    largest = max((change.relative_change or 0 for change in layers), default=0) or 1
    bars = (
        el(
            "div.budget",
            el("span.name", el("code", display.shorten(change.name))),
            parts.bar((change.relative_change or 0) / largest, "fail" if change.name == marked else ""),
            el("span.number", behaviour_words.amount(change)),
            el("span.muted", change.note),
        )
        for change in layers
    )
    return el("div.layers", el("p.hint", parts.sentence(title)), *bars) if layers else None


def _tile(weight: WeightChange, model_format: str) -> Tile:
    # An older saved report has no short names.
    path = (*weight.scope, weight.short_name or scopes.path(weight.name, format_named(model_format))[-1])
    old, new = _sides(weight)
    note = f"{old} → {new}" if old and new and old != new else old or new
    return Tile(path, weight.new_bytes, note, weight.old_bytes, weight.change != "unchanged")


def _in_order(weight: WeightChange) -> str:
    return display.natural_order(weight.label or weight.name)


def _sides(weight: WeightChange) -> tuple[str, str]:
    return _tensor(weight.old_dtype, weight.old_shape), _tensor(weight.new_dtype, weight.new_shape)


# A large model has few distinct shapes and sizes.
@lru_cache(1024)
def _tensor(dtype: str | None, shape: tuple[int, ...] | None) -> str:
    return display.tensor(dtype, shape) if dtype else ""


@lru_cache(1024)
def _sizes(old: int, new: int) -> tuple[Cell, Cell]:
    return (display.size(new), new), (BYTES.signed(new - old) if new != old else "", new - old)


def _row(weight: WeightChange) -> tuple[Cell, ...]:
    return (
        weight.label or weight.name,
        "new values" if weight.change == "revalued" else weight.change,
        *_sides(weight),
        *_sizes(weight.old_bytes, weight.new_bytes),
        (display.share(weight.relative_change), weight.relative_change) if weight.relative_change else "",
        "" if weight.label in (None, weight.name) else weight.name,
        "" if weight.old_name in (None, weight.name) else weight.old_name or "",
    )


def _attribution(attribution: Attribution, level: int) -> Element | None:
    unit, shares = changes.unit_of(attribution.metric), attribution.rows
    is_noted = any(share.note for share in shares)
    # A note tells the before and after better than two sizes do.
    middle = [Column("what happened")] if is_noted else [Column("before", "number"), Column("after", "number")]
    rows: list[list[Child]] = [
        [
            el("span.words.muted", share.name) if share.remainder else share.name,
            *([changes.arrows(share.note or "")] if is_noted else [unit.show(n) for n in (share.old, share.new)]),
            _difference(share.new - share.old, unit),
        ]
        for share in shares
    ]
    if len(rows) > 1:
        total = _difference(sum(share.new - share.old for share in shares), unit)
        rows.append([el("b.words", "in all"), *[None] * len(middle), el("b", total)])
    columns = (Column(attribution.by, "name"), *middle, Column("change", "number"))
    title = parts.sentence(changes.attribution_title(attribution))
    return parts.section(title, parts.grid(columns, rows), level=level)


def _difference(amount: int, unit: Unit) -> Element:
    text = unit.signed(amount)
    return el(f"span.{_tone(text)}", text)
