"""A model as a page: where its bytes, its compute and its memory go."""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from modelgate.analysis.graph import scopes
from modelgate.analysis.weights.names import operator_names
from modelgate.core import display
from modelgate.core.display import inert
from modelgate.core.options import globs
from modelgate.core.results.inspect import InspectResult
from modelgate.core.results.listings import OperatorCost
from modelgate.core.units import BYTES, COUNT
from modelgate.formats.registry import format_named
from modelgate.report import tables
from modelgate.report.html import parts
from modelgate.report.html.page import document, el, widget
from modelgate.report.html.parts import Cell, Column, Tile, TreemapView
from modelgate.report.inspect import _words
from modelgate.report.inspect._listings import port_label

_WEIGHT_COLUMNS = (
    Column("weight", "name"),
    Column("dtype"),
    Column("shape"),
    Column("role"),
    Column("parameters", "number"),
    Column("size", "number"),
    Column("share", "share"),
    Column("name in the file", "name"),
)
_OPERATOR_COLUMNS = (
    Column("operator", "name"),
    Column("type"),
    *(Column(title, "number") for title in ("subgraph", "index", "live memory", "MACs")),
    Column("share", "share"),
)


def render(result: InspectResult) -> str:
    signature = [f"signature {result.signature}"] if result.signature else []
    metadata = [(key, display.shorten(value, 200)) for key, value in result.metadata.items()]
    files = [(path, (display.size(size), size)) for path, size in result.files.items() if len(result.files) > 1]
    caveats = [*tables.caveat_lines(_words.causes(result), result.assumptions), *_words.notes(result)]
    caveats += [result.digest] if result.digest else []
    ranked = _with_macs(result)
    return document(
        "inspect",
        result.path,
        [*_words.facts(result), *signature, *_filters(result)],
        parts.cards(
            [parts.card(title, text, el("span.muted", exact)) for title, text, exact in _words.figures(result)]
        ),
        parts.bullets(el("span.muted", parts.sentence(caveat)) for caveat in caveats),
        _narrowing(result, ranked),
        parts.section("By scope", _treemap(result, ranked), hint="Select a scope to open it."),
        parts.section(
            "Live memory by operator",
            _memory(result),
            hint="The activations alive while each one runs. Its number is the one that --operator takes.",
        ),
        parts.section("Operators by MACs", _ranking(result, ranked)),
        parts.side_by_side(
            parts.section("Inputs and outputs", _ports(result)), parts.section("Operators", _operators(result))
        ),
        parts.section("What it predicts", parts.bullets(f"{title}: {text}" for title, text in _words.task(result))),
        parts.section("Features", _features(result), hint="In the order that the model takes them."),
        parts.section("Weights", _weights(result)),
        parts.side_by_side(
            parts.section("Files", parts.table("files", (Column("file", "name"), Column("size", "number")), files, 10)),
            parts.section(
                "Metadata", parts.table("entries", (Column("key", "name"), Column("value", "name")), metadata, 10)
            ),
        ),
    )


def _features(result: InspectResult) -> Element | None:
    columns = (
        Column("position", "number"),
        Column("feature", "name"),
        Column("type"),
        Column("use"),
        Column("categories"),
    )
    rows: list[Sequence[Cell]] = [((str(at), at), *row) for at, row in enumerate(_words.feature_rows(result))]
    return parts.table("features", columns, rows, 20)


def _filters(result: InspectResult) -> list[str]:
    variables = ["--vars"] if "variables" in (result.listings or ()) else []
    return variables + [f"--match {glob}" for glob in result.match or ()]


def _with_macs(result: InspectResult) -> list[OperatorCost]:
    """Returns the operators that were asked for and have MACs, the most first."""
    found = [op for op in result.operators or () if op.macs]
    if result.match:
        found = [op for op in found if any(globs.matches_any(name, result.match) for name in operator_names(op.name))]
    return sorted(found, key=lambda op: -(op.macs or 0))


def _narrowing(result: InspectResult, ranked: Sequence[OperatorCost]) -> Element | None:
    if not (filters := _filters(result)):
        return None
    if result.match and not result.weights and not ranked:
        return el("p.finding.warning", parts.sentence(_words.NO_MATCH))
    size, macs = sum(weight.bytes for weight in result.weights), sum(op.macs or 0 for op in ranked)
    whole = display.size(result.metrics.get("weight_bytes") or 0)
    kept = f"{display.plural(len(result.weights), 'weight')} ({display.size(size)} of {whole})"
    if result.match and macs:
        kept += f" and {display.plural(len(ranked), 'operator')} ({macs:,} MACs)"
    return el(
        "p.finding.warning",
        f"With {' '.join(filters)}, the treemap and its tables hold only {kept}. ",
        "Shares, the figures above, live memory and operator types are of the whole model.",
    )


def _whole(result: InspectResult, metric: str) -> float | None:
    """Returns the total that a metric's shares are of, or None for a lower bound, which would inflate them."""
    return None if metric in result.incomplete else result.metrics.get(metric)


def _share(part: int, whole: float | None) -> Cell:
    return (display.percent(part, whole), round(part / whole, 9)) if whole else ("", None)


def _path(result: InspectResult, op: OperatorCost) -> scopes.Path:
    return (*op.scope, scopes.path(op.name, format_named(result.format), op.type)[-1])


def _treemap(result: InspectResult, ranked: Sequence[OperatorCost]) -> Element | None:
    sizes = [Tile((*w.scope, w.short_name), w.bytes, display.tensor(w.dtype, w.shape)) for w in result.weights]
    work = [Tile(_path(result, op), op.macs or 0, f"{op.type} at {_number(op)}") for op in ranked]
    title = "Known MACs" if "macs" in result.incomplete else "MACs"
    return parts.treemap(
        TreemapView(
            "Weight bytes", BYTES, sizes, _whole(result, "weight_bytes"), "matching" if _filters(result) else "all"
        ),
        TreemapView(title, COUNT, work, _whole(result, "macs"), "matching" if result.match else "all"),
    )


def _number(op: OperatorCost) -> str:
    return f"operator {op.index}" + (f" of subgraph {op.subgraph}" if op.subgraph else "")


def _memory(result: InspectResult) -> Element | None:
    if _words.is_unknown(result, "peak_activation_bytes"):
        return None
    own_name = format_named(result.format).own_name
    steps = [
        [
            op.live_bytes,
            display.size(op.live_bytes),
            inert(f"{_number(op)}: {op.type}"),
            # Of a name that joins several, the scope tells which is the operator's own.
            inert(op.name if own_name(op.name, op.type) == op.name else "/".join(op.scope) or op.name),
        ]
        for op in result.operators or ()
        if op.live_bytes is not None
    ]
    is_bound = "peak_activation_bytes" in result.incomplete
    return widget("memory", steps=steps, isBound=is_bound) if any(step[0] for step in steps) else None


def _ranking(result: InspectResult, ranked: Sequence[OperatorCost]) -> Element | None:
    has_subgraphs, whole = any(op.subgraph for op in ranked), _whole(result, "macs")
    bound = "at least " if "peak_activation_bytes" in result.incomplete else ""
    rows: list[tuple[Cell, ...]] = [
        (
            "/".join(_path(result, op)),
            op.type,
            (str(op.subgraph), op.subgraph) if has_subgraphs else ("", None),
            (str(op.index), op.index),
            (bound + display.size(op.live_bytes), op.live_bytes) if op.live_bytes else ("", None),
            (f"{op.macs:,}", op.macs),
            _share(op.macs or 0, whole),
        )
        for op in ranked
    ]
    return parts.table("operators", _OPERATOR_COLUMNS, rows, 10)


def _ports(result: InspectResult) -> Element | None:
    prepared = {
        name: steps for name, (_, steps) in zip(result.preprocessing or {}, _words.preprocessing(result), strict=True)
    }
    shared = prepared.get("", "")
    rows = [
        (
            role,
            port_label(port),
            display.tensor(port.dtype, port.shape),
            "" if port.scale is None else f"{port.scale:.6g}, {port.zero_point}",
            *([prepared.get(port.name, shared) if role == "input" else ""] if prepared else []),
        )
        for role, ports in (("input", result.inputs), ("output", result.outputs))
        for port in ports
    ]
    columns = (Column("role"), Column("name", "name"), Column("type"), Column("scale, zero point"))
    return parts.table("inputs and outputs", (*columns, *[Column("preprocessing")] * bool(prepared)), rows, 10)


def _operators(result: InspectResult) -> Element | None:
    macs = Counter[str]()
    for op in result.operators or ():
        macs[op.type] += op.macs or 0
    unknown = {op.type for op in result.operators or () if op.macs is None}

    def cell(kind: str) -> Cell:
        if not macs[kind]:
            return "unknown" if kind in unknown else "", None
        return f"{'at least ' if kind in unknown else ''}{macs[kind]:,}", macs[kind]

    counts = result.op_counts
    kinds = sorted(counts, key=lambda kind: (-macs[kind], kind not in unknown, -counts[kind]))
    rows: list[tuple[Cell, ...]] = [(kind, (f"{counts[kind]:,}", counts[kind]), cell(kind)) for kind in kinds]
    return parts.table("types", (Column("type", "name"), Column("count", "number"), Column("MACs", "number")), rows, 10)


def _weights(result: InspectResult) -> Element | None:
    weights, whole = (
        sorted(result.weights, key=lambda weight: (-weight.bytes, display.natural_order(weight.label))),
        _whole(result, "weight_bytes"),
    )
    rows: list[tuple[Cell, ...]] = [
        (
            weight.label,
            weight.dtype,
            display.shape(weight.shape),
            "" if weight.role == "model" else weight.role,
            (f"{weight.params:,}", weight.params),
            (display.size(weight.bytes), weight.bytes),
            _share(weight.bytes, whole),
            "" if weight.label == weight.name else weight.name,
        )
        for weight in weights
    ]
    return parts.table("weights", _WEIGHT_COLUMNS, rows, keywords=["/".join((*w.scope, w.short_name)) for w in weights])
