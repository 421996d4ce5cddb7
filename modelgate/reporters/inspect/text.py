"""A model on one screen."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

from modelgate import display
from modelgate.analysis.metrics import METRICS
from modelgate.display import inert
from modelgate.reporters.terminal import columns, paint
from modelgate.results.inspect import InspectResult, PortInfo

_ROWS = 5
_HIDDEN_WHEN_ZERO = ("variable_params", "variable_bytes", "optimizer_bytes")
_HEADLINE_METADATA = ("producer_name", "tensorflow_version", "min_runtime_version")


def render(result: InspectResult) -> str:
    sections = {
        "": _metrics(result),
        "inputs": _ports(result.inputs),
        "outputs": _ports(result.outputs),
        "signatures": _signatures(result),
        "operators": _operators(result),
        "largest weights": _weights(result),
    }
    lines = [f"{paint(inert(result.path), 'bold')}  {inert(', '.join(_facts(result)))}"]
    for title, section in sections.items():
        if section:
            lines += [paint(title, "bold"), *section] if title else section
    return "\n".join(lines) + "\n"


def _facts(result: InspectResult) -> list[str]:
    facts = [result.format]
    if len(result.files) > 1:
        facts.append(f"{len(result.files)} files")
    if result.tags:
        facts.append(f"tags {','.join(result.tags)}")
    if "" in result.opsets:
        facts.append(f"opset {result.opsets['']}")
    known = [key for key in _HEADLINE_METADATA if key in result.metadata]
    return facts + [f"{key.replace('_', ' ')} {display.shorten(result.metadata[key], 40)}" for key in known]


def _metrics(result: InspectResult) -> list[str]:
    rows = []
    for name, value in result.metrics.items():
        if value is None or (name in _HIDDEN_WHEN_ZERO and not value):
            continue
        metric = METRICS[name]
        bound = "at least " if name in result.incomplete else ""
        exact = f"({display.exact(value, 'bytes')})" if metric.unit == "bytes" and value >= 1000 else ""
        rows.append((metric.title, bound + display.amount(value, metric.unit), exact))
    notes = [f"  incomplete: {cause}" for cause in dict.fromkeys(result.incomplete.values())]
    notes += [f"  assumed: {assumption}" for assumption in result.assumptions]
    remarks = [inert(f"  {METRICS[name].title}: {note}") for name, note in result.notes.items()]
    return columns(rows, "<><") + remarks + [paint(inert(note), "yellow") for note in notes]


def _ports(ports: Sequence[PortInfo]) -> list[str]:
    rows = [
        (
            display.shorten(f"{port.key} ({port.name})" if port.key not in (None, port.name) else port.name),
            display.tensor(port.dtype, port.shape),
            "" if port.scale is None else f"scale {port.scale:.6g}, zero point {port.zero_point}",
        )
        for port in ports[:_ROWS]
    ]
    return columns(rows, "<<<") + ([f"  and {len(ports) - _ROWS:,} more"] if len(ports) > _ROWS else [])


def _signatures(result: InspectResult) -> list[str]:
    keys = [f"{each.key} (shown)" if each.key == result.signature else each.key for each in result.signatures]
    return [inert(f"  {display.listing(keys, 8)}")] if len(keys) > 1 else []


def _operators(result: InspectResult) -> list[str]:
    ranked = sorted(result.op_counts.items(), key=lambda item: -item[1])
    return [inert("  " + display.listing([f"{name} {count:,}" for name, count in ranked], 6))] if ranked else []


def _weights(result: InspectResult) -> list[str]:
    total = result.metrics["weight_bytes"] or 1
    rows = [
        (
            display.shorten(w.name, 52),
            display.tensor(w.dtype, w.shape),
            display.size(w.bytes),
            display.percent(w.bytes, total),
        )
        for w in heapq.nlargest(_ROWS, result.weights, key=lambda weight: weight.bytes)
    ]
    return columns(rows, "<<>>")
