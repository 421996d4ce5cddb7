"""A profile as a table."""

from collections.abc import Sequence
from typing import Any

from modelgate.core import display
from modelgate.core.results.profile import FIGURES, ProfileResult
from modelgate.core.traces import SIZES, TIMES
from modelgate.report import tables
from modelgate.report.terminal import columns, paint

_TITLES = {
    "weight_bytes": "weights",
    "macs": "MACs",
    "flops": "FLOPs",
    "micros": "time",
    "accelerator_micros": "accelerator",
    "cpu_micros": "cpu",
    "requested_bytes": "requested",
    "peak_bytes": "peak",
    "residual_bytes": "residual",
    "output_bytes": "output",
    "occurrence": "count",
}
_FIRST_COLUMN = {"scope": "scope", "graph": "operator", "op": "type", "code": "line"}
# In these views a total is a running one, so rows show their own figures, and one column the total.
_RUNNING_TOTALS = {"op": "from here", "graph": "with inputs"}
_DEEPEST_INDENT = 24
_NAME_WIDTH = 36


def render(result: ProfileResult) -> str:
    lines = tables.heading(result.path, _facts(result))
    table = _table(result)
    lines += [paint(table[0], "bold"), *table[1:]]
    if result.rows_left_out:
        more = f"{display.plural(result.rows_left_out, 'more row')}: --top N shows more, and --top 0 all"
        lines += [paint(line, "dim") for line in tables.wrapped(more, "")]
    causes = (cause for name, cause in result.incomplete.items() if name in result.select)
    lines += tables.caveats(causes, result.assumptions, "")
    lines += [line for note in result.notes for line in tables.wrapped(f"note: {note}", "")]
    return "\n".join(lines) + "\n"


def _facts(result: ProfileResult) -> list[str]:
    facts = [result.format, f"by {_TITLES.get(result.order_by, result.order_by)}"]
    figures = [name for name in result.select if name in FIGURES and result.view not in _RUNNING_TOTALS]
    if any(row.own[name] not in (0, row.total[name]) for row in result.rows for name in figures):
        facts.append("own/total where they differ")
    if result.step is not None:
        return [*facts, f"step {result.step}"]
    return [*facts, f"mean of {result.steps} steps"] if result.steps > 1 else facts


def _table(result: ProfileResult) -> list[str]:
    is_graph, running = result.view == "graph", _RUNNING_TOTALS.get(result.view)
    indented = (("" if is_graph else "  " * min(row.depth, _DEEPEST_INDENT)) + row.label for row in result.rows[1:])
    names = [_FIRST_COLUMN[result.view], "total", *indented]
    figures = [name for name in result.select if name in FIGURES]
    amounts = {name: _amounts(result, name) for name in figures}
    # A share of a lower bound would mislead.
    shares = {
        name: _shares(result, name, own=bool(running))
        for name in figures
        if name not in ("occurrence", *result.incomplete)
    }
    details = [
        [name.replace("_", " "), *(_detail(name, row.details[name]) for row in result.rows)]
        for name in result.select
        if name not in FIGURES
    ]
    rest = [_shares(result, result.order_by, own=False, title=running)] if running and result.order_by in shares else []
    if is_graph:
        # A chain of layers is as deep as it is long, so its depth is a number.
        rest.append(["depth", "", *(str(row.depth) for row in result.rows[1:])])
    while True:
        numbers = [column for name in figures for column in (amounts[name], shares.get(name)) if column]
        rows = list(zip(names, *numbers, *rest, *details, strict=True))
        room = tables.room([row[: len(row) - len(details)] for row in rows], "")
        # Where room is short the shares go, but for that of the figure that orders the rows; then the last columns.
        spare = [name for name in shares if name != result.order_by]
        if spare and room < min(max(map(len, names)), _NAME_WIDTH):
            del shares[spare[-1]]
        elif rest and room < tables.SHORTEST_NAME:
            del rest[0]
        else:
            break
    align = "<" + ">" * len(numbers + rest)
    if not details:
        return tables.fitted(rows, align, "")
    # Details may run past the edge; names should not pay for them.
    lines = tables.fitted([row[: len(align)] for row in rows], align, "")
    width = max(map(display.width, lines))
    tails = columns([row[len(align) :] for row in rows], "<" * len(details))
    return [(display.padded(line, width) + tail).rstrip() for line, tail in zip(lines, tails, strict=True)]


def _amounts(result: ProfileResult, figure: str) -> list[str]:
    """Returns a column's cells: `own/total` where a row has a figure of its own that differs from its total."""
    cells = [_TITLES.get(figure, figure)]
    for row in result.rows:
        own, total = row.own[figure], row.total[figure]
        bound = "+" if figure in row.incomplete and total else ""
        if row.depth and result.view in _RUNNING_TOTALS:
            cells.append(_amount(figure, own))
        else:
            cells.append(("" if own in (0, total) else f"{_amount(figure, own)}/") + _amount(figure, total) + bound)
    return cells


def _shares(result: ProfileResult, figure: str, own: bool, title: str = "") -> list[str]:
    whole = result.rows[0].total[figure]
    parts = [(row.own if own else row.total)[figure] for row in result.rows[1:]]
    return [title, "", *(display.percent(part, whole) if part and whole else "" for part in parts)]


def _amount(figure: str, value: int | None) -> str:
    if not value:
        return "?" if value is None else "-"
    if figure in SIZES:
        return display.size(value)
    return tables.duration(value) if figure in TIMES else tables.count(value)


def _detail(name: str, values: Sequence[Any]) -> str:
    if name == "input_shapes":
        values = [f"({', '.join(map(display.shape, shapes))})" for shapes in values]
    elif name == "tensor_value":
        values = [f"[{', '.join(f'{v:.4g}' if isinstance(v, float) else str(v) for v in value)}]" for value in values]
    return display.listing(values, 4)
