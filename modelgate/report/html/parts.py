"""The parts that HTML reports are made of. Each function returns None when it has nothing to show."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any, Literal, NamedTuple
from xml.etree.ElementTree import Element

from modelgate.analysis.graph import scopes
from modelgate.core.display import inert
from modelgate.core.units import BYTES, COUNT, Unit
from modelgate.report import tables
from modelgate.report.html.page import Child, el, widget

# Text; or text with the number that it sorts by; or a histogram's data.
Cell = str | tuple[str, float | None] | Mapping[str, Any]


class Column(NamedTuple):
    title: str
    # A `share` is a number from 0 to 1, drawn as a bar. A `change` is coloured by its sign.
    kind: Literal["name", "text", "number", "share", "change", "histogram"] = "text"


class Tile(NamedTuple):
    path: scopes.Path
    value: int
    note: str = ""
    # In a comparison: the value before, and whether the content differs where the value does not.
    old: int | None = None
    altered: bool = False


class TreemapView(NamedTuple):
    """One way to size a treemap."""

    title: str
    unit: Unit
    tiles: Sequence[Tile]
    # The total that shares are of, which is more than the tiles if they were filtered. None where a share would
    # mislead.
    whole: float | None = None
    # The name of all the tiles together.
    root: str = "all"


def sentence(text: str, names: Iterable[str] = ()) -> str:
    """Capitalizes a text, unless it starts with one of the names, or with a word that can only be a name."""
    first = text.partition(" ")[0].rstrip(",:;")
    is_word = first.replace("-", "").isalpha() and first.islower() and first not in names
    return text[:1].upper() + text[1:] if is_word else text


def section(title: str, *content: Child, hint: str | None = None, level: int = 2) -> Element | None:
    if all(part is None for part in content):
        return None
    return el("section", el(f"h{level}", title), el("p.hint", hint) if hint else None, *content)


def side_by_side(*sections: Element | None) -> Element | None:
    return el("div.columns", *sections) if any(section is not None for section in sections) else None


def card(title: str, value: str, *lines: Child) -> Element:
    return el("div.card", el("dt", title), el("dd", el("strong", value), *lines))


def cards(found: Sequence[Element]) -> Element | None:
    return el("dl.cards", *found) if found else None


def bullets(items: Iterable[Child]) -> Element | None:
    entries = [el("li", item) for item in items]
    return el("ul.plain", *entries) if entries else None


def bar(share: float, tone: str = "") -> Element:
    """Returns a bar filled to a share. Past 1 the whole bar stands for the value, and a mark shows where 1 is."""
    # Attributes of SVG, because the page's policy allows no inline style.
    filled = el("rect.fill", width=f"{100 * min(max(share, 0), 1):.1f}%", height="100%", rx="4")
    mark = el("rect.mark", x=f"{100 / share:.1f}%", y="-3", width="2", height="14") if share > 1 else None
    track = el("rect.track", width="100%", height="100%", rx="4")
    return el(f"svg.bar.{tone}" if tone else "svg.bar", track, filled, mark, aria_hidden="true")


def grid(columns: Sequence[Column], rows: Sequence[Sequence[Child]]) -> Element | None:
    """Returns a plain table, for rows that are few enough to need no sorting or paging."""
    if not rows:
        return None
    head = el("tr", *(el(f"th.{column.kind}", column.title, scope="col") for column in columns))
    body = (
        el("tr", *(el(f"td.{c.kind}", cell, data_title=c.title) for c, cell in zip(columns, row, strict=True)))
        for row in rows
    )
    return el(f"div.scroll.{_breadth(len(columns))}", el("table", el("thead", head), el("tbody", *body)))


def table(
    noun: str, columns: Sequence[Column], rows: Sequence[Sequence[Cell]], page: int = 25, keywords: Sequence[str] = ()
) -> Element | None:
    """Returns a table that can be sorted and searched, and shows a page at a time.

    Columns that are all blank are left out. A search also finds a row by its entry in `keywords`, which is not shown.
    """
    if not rows:
        return None
    by_column = zip(columns, zip(*rows, strict=True), strict=True)
    kept = [(column, cells) for column, cells in by_column if cells.count("") + cells.count(("", None)) < len(cells)]
    shown = ([inert(cell) if isinstance(cell, str) else cell for cell in cells] for _, cells in kept)
    return widget(
        "table",
        noun=noun,
        columns=[column for column, _ in kept],
        rows=list(zip(*shown, strict=True)),
        keywords=list(map(inert, keywords)),
        page=page,
        breadth=_breadth(len(kept)),
    )


def _breadth(columns: int) -> str:
    """Returns the CSS class that tells the stylesheet how much room a table needs."""
    return "narrow" if columns <= 2 else "medium" if columns <= 4 else "wide"


def treemap(*views: TreemapView) -> Element | None:
    drawn = [
        {
            "title": view.title,
            "root": view.root,
            "whole": view.whole,
            "compares": view.tiles[0].old is not None,
            "inBytes": view.unit is BYTES,
            "nodes": _nodes(view.tiles, view.unit),
        }
        for view in views
        if any(tile.value > 0 or (tile.old or 0) > 0 for tile in view.tiles)
    ]
    return widget("treemap", views=drawn) if drawn else None


def _amounts(new: int, old: int | None, altered: bool) -> scopes.Amounts:
    old = new if old is None else old
    # What was removed, or has shrunk, keeps the room that it had.
    return scopes.Amounts(area=max(new, old), new=new, old=old, altered=altered or old != new)


def _nodes(tiles: Sequence[Tile], unit: Unit) -> list[tuple[Any, ...]]:
    """Returns a treemap's nodes, parents first: [parent's index, name, area, figures, state, note, new, old]."""
    # A large model has few distinct sizes and parts of names.
    amounts, figures, shown = cache(_amounts), cache(partial(_figures, unit)), cache(inert)
    entries = ((tile.path, tile, amounts(tile.value, tile.old, tile.altered)) for tile in tiles)
    nodes: list[tuple[Any, ...]] = []

    def add(parent: int, name: str, total: scopes.Amounts, note: str) -> None:
        new, old = total["new"], total["old"]
        nodes.append((parent, shown(name), total["area"], figures(old, new), _state(total), shown(note), new, old))

    pending = [(scopes.build(entry for entry in entries if entry[2]["area"] > 0), -1)]
    while pending:
        scope, parent = pending.pop()
        place, alone = len(nodes), len(scope.items) == 1 and not scope.children and parent >= 0
        add(parent, scope.part, scope.total, scope.items[0].note if alone else "")
        for tile in () if alone else scope.items:
            add(place, scope.part, amounts(tile.value, tile.old, tile.altered), tile.note)
        pending += [(child, place) for child in reversed(scope.children.values())]
    return nodes


def _figures(unit: Unit, old: int, new: int) -> list[str]:
    """Returns the ways to give a tile's figure, longest first. A tile shows the first that fits whole."""
    if old == new:
        return [unit.show(new), *([tables.count(new)] if unit is COUNT and new >= 10**6 else [])]
    change = unit.signed(new - old)
    remark = f"({change})" if old and new else "added" if new else "removed"
    return [f"{unit.show(new or old)} {remark}", change]


def _state(amounts: Mapping[str, int]) -> str:
    old, new = amounts["old"], amounts["new"]
    if old == new:
        return "altered" if amounts["altered"] else "same"
    return "added" if not old else "removed" if not new else "grew" if new > old else "shrank"
