"""A model as a page: where its bytes, its compute and its memory go."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from modelgate.analysis.graph import scopes
from modelgate.core import display
from modelgate.core.display import inert
from modelgate.core.results.inspect import InspectResult
from modelgate.formats.registry import format_named
from modelgate.report import changes
from modelgate.report.html import parts
from modelgate.report.html.page import document, el, widget
from modelgate.report.html.parts import Cell, Column, Tile
from modelgate.report.inspect._listings import port_label

_HEADLINE = ("file_bytes", "params", "macs", "peak_activation_bytes", "ops", "optimizer_bytes")
_WEIGHT_COLUMNS = (
    Column("weight", "name"),
    Column("dtype"),
    Column("shape"),
    Column("role"),
    Column("parameters", "number"),
    Column("size", "number"),
    Column("share", "share"),
)


def render(result: InspectResult) -> str:
    facts = [result.format, *([f"opset {result.opsets['']}"] if "" in result.opsets else [])]
    facts += [f"tag {tag}" for tag in result.tags] + ([f"signature {result.signature}"] if result.signature else [])
    metadata = [(key, display.shorten(value, 200)) for key, value in result.metadata.items()]
    files = [(path, (display.size(size), size)) for path, size in result.files.items() if len(result.files) > 1]
    return document(
        "inspect",
        result.path,
        facts,
        parts.cards(list(_figures(result))),
        parts.bullets(el("span.muted", caveat) for caveat in _caveats(result)),
        parts.section("By scope", _treemap(result), hint="Select a scope to open it."),
        parts.section("Live memory by operator", _memory(result), hint="The activations alive while each one runs."),
        parts.side_by_side(
            parts.section("Inputs and outputs", _ports(result)), parts.section("Operators", _operators(result))
        ),
        parts.section("Weights", _weights(result)),
        parts.side_by_side(
            parts.section("Files", parts.table("files", (Column("file", "name"), Column("size", "number")), files, 10)),
            parts.section("Metadata", parts.table("entries", (Column("key"), Column("value", "name")), metadata, 10)),
        ),
    )


def _figures(result: InspectResult) -> Iterator[Element]:
    for metric in _HEADLINE:
        value, unit = result.metrics.get(metric), changes.unit_of(metric)
        if value is not None and (value or metric != "optimizer_bytes"):
            exact = display.exact(value, unit) if unit == "bytes" and value >= 1000 else None
            remark = "at least" if metric in result.incomplete else exact
            yield parts.card(changes.title_of(metric), display.amount(value, unit), el("span.muted", remark))


def _caveats(result: InspectResult) -> Iterator[str]:
    for cause in dict.fromkeys(cause for metric, cause in result.incomplete.items() if metric in _HEADLINE):
        yield f"Incomplete: {cause}"
    yield from (f"Assumed: {assumption}" for assumption in result.assumptions)
    yield from (f"{changes.title_of(metric)}: {note}" for metric, note in result.notes.items() if metric in _HEADLINE)


def _treemap(result: InspectResult) -> Element | None:
    kind, around = result.format, result.weight_scopes or {}
    sizes = [
        Tile(
            (*around.get(w.name, ()), *scopes.path(w.name, format_named(kind))),
            w.bytes,
            display.tensor(w.dtype, w.shape),
        )
        for w in result.weights
    ]
    work = [
        Tile((*op.scope, scopes.path(op.name, format_named(kind), op.type)[-1]), op.macs, op.type)
        for op in result.operators or ()
        if op.macs
    ]
    return parts.treemap({"Weight bytes": ("bytes", sizes), "MACs": ("count", work)})


def _memory(result: InspectResult) -> Element | None:
    steps = [
        [inert(op.name), inert(op.type), op.live_bytes, display.size(op.live_bytes)]
        for op in result.operators or ()
        if op.live_bytes is not None
    ]
    bound = "at least " if "peak_activation_bytes" in result.incomplete else ""
    return widget("memory", steps=steps, bound=bound) if any(step[2] for step in steps) else None


def _ports(result: InspectResult) -> Element | None:
    rows = [
        (
            role,
            port_label(port),
            display.tensor(port.dtype, port.shape),
            "" if port.scale is None else f"{port.scale:.6g}, {port.zero_point}",
        )
        for role, ports in (("input", result.inputs), ("output", result.outputs))
        for port in ports
    ]
    columns = (Column("role"), Column("name", "name"), Column("type"), Column("scale, zero point"))
    return parts.table("inputs and outputs", columns, rows, 10)


def _operators(result: InspectResult) -> Element | None:
    macs = Counter[str]()
    for op in result.operators or ():
        macs[op.type] += op.macs or 0
    rows: list[tuple[Cell, ...]] = [
        (kind, (f"{count:,}", count), (f"{macs[kind]:,}", macs[kind]) if macs[kind] else ("", None))
        for kind, count in sorted(result.op_counts.items(), key=lambda item: (-macs[item[0]], -item[1]))
    ]
    return parts.table("types", (Column("type", "name"), Column("count", "number"), Column("MACs", "number")), rows, 10)


def _weights(result: InspectResult) -> Element | None:
    total = result.metrics.get("weight_bytes") or 1
    rows: list[tuple[Cell, ...]] = [
        (
            weight.name,
            weight.dtype,
            display.shape(weight.shape),
            "" if weight.role == "model" else weight.role,
            (f"{weight.params:,}", weight.params),
            (display.size(weight.bytes), weight.bytes),
            (display.percent(weight.bytes, total), round(weight.bytes / total, 9)),
        )
        for weight in sorted(result.weights, key=lambda weight: -weight.bytes)
    ]
    return parts.table("weights", _WEIGHT_COLUMNS, rows)
