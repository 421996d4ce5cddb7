"""A model on one screen, or the listings that were asked for."""

import heapq
from collections import Counter
from collections.abc import Sequence

from modelgate.analysis.metrics import METRICS
from modelgate.core import display
from modelgate.core.results.inspect import InspectResult, PortInfo
from modelgate.formats.registry import format_named
from modelgate.report import tables
from modelgate.report.inspect import _listings
from modelgate.report.terminal import TERMINAL, columns, paint

_SCREEN = 24
_ROWS = 5
_PORTS = 3
# Metrics that say nothing when they are zero, or the same as this other one.
_SAME_AS = {"variable_params": "params", "variable_bytes": "weight_bytes", "optimizer_bytes": ""}
# The sum of the `--ops` listing, which shows it.
_NOT_IN_SUMMARY = "op_output_elements"


def render(result: InspectResult) -> str:
    if result.listings:
        return _listings.render(result)
    sections = {
        "inputs": _ports(result.inputs),
        "outputs": _ports(result.outputs),
        "signatures": _signatures(result),
        "operators": _operators(result),
    }
    lines = [*tables.heading(result.path, _facts(result)), *_metrics(result)]
    for title, section in sections.items():
        if section:
            lines += [paint(title, "bold"), *section]
    if result.weights:
        rows = min(max(_SCREEN - len(lines) - 1, 3), _ROWS)
        lines += [paint(_weights_title(result, rows), "bold"), *_weights(result, rows)]
    return "\n".join(lines) + "\n"


def _facts(result: InspectResult) -> list[str]:
    facts = [result.format]
    if len(result.files) > 1:
        facts.append(f"{len(result.files)} files")
    if result.tags:
        facts.append(f"tags {','.join(result.tags)}")
    if "" in result.opsets:
        facts.append(f"opset {result.opsets['']}")
    known = [(title, result.metadata.get(key)) for key, title in format_named(result.format).headline.items()]
    return facts + [f"{title} {display.shorten(value, 40)}" for title, value in known if value]


def _metrics(result: InspectResult) -> list[str]:
    rows = []
    for name, value in result.metrics.items():
        dull = name in _SAME_AS and value in (0, result.metrics.get(_SAME_AS[name]))
        if value is None or dull or name == _NOT_IN_SUMMARY:
            continue
        metric, shown = METRICS[name], display.amount(value, METRICS[name].unit)
        if name in result.incomplete:
            shown = f"at least {shown}" if value else "unknown"
        exact = f"({display.exact(value, 'bytes')})" if metric.unit == "bytes" and value >= 1000 else ""
        rows.append((metric.title, shown, exact))
    causes = (cause for name, cause in result.incomplete.items() if name != _NOT_IN_SUMMARY)
    notes = [f"{METRICS[name].title}: {note}" for name, note in result.notes.items() if result.metrics[name]]
    return [
        *columns(rows, "<><"),
        *(paint(line, "dim") for note in notes for line in tables.wrapped(note)),
        *tables.caveats(causes, result.assumptions),
    ]


def _ports(ports: Sequence[PortInfo]) -> list[str]:
    shown = ports if len(ports) <= _PORTS + 1 else ports[:_PORTS]
    rows: list[Sequence[str]] = [_listings.port_cells(port) for port in shown]
    if rows and tables.room(rows) < min(max(len(row[0]) for row in rows), tables.SHORTEST_NAME):
        rows = [(*row[:2], "") for row in rows]
    more = len(ports) - len(shown)
    return tables.fitted(rows, "<<<") + ([f"  and {more:,} more: --io lists all"] if more else [])


def _signatures(result: InspectResult) -> list[str]:
    keys = [f"{each.key} (shown)" if each.key == result.signature else each.key for each in result.signatures]
    return _one_line(keys) if len(keys) > 1 else []


def _operators(result: InspectResult) -> list[str]:
    ranked = sorted(result.op_counts.items(), key=lambda item: -item[1])
    return _one_line([f"{name} {count:,}" for name, count in ranked])


def _one_line(names: Sequence[str]) -> list[str]:
    lines = (display.inert(f"  {display.listing(names, most)}") for most in range(min(len(names), 12), 0, -1))
    fitting = (line for line in lines if len(line) <= TERMINAL.get().width)
    return [next(fitting, display.inert(f"  {display.listing(names, 1)}"))] if names else []


def _weights_title(result: InspectResult, most: int) -> str:
    sizes: Counter[str] = Counter()
    for weight in result.weights:
        sizes[weight.dtype] += weight.bytes
    shares = [f"{dtype} {display.percent(size, sizes.total())}" for dtype, size in sizes.most_common(3) if size]
    title = f"largest of {len(result.weights):,} weights" if len(result.weights) > most else "weights"
    detailed = f"{title} ({', '.join(shares)})"
    return display.inert(detailed if len(shares) > 1 and len(detailed) <= TERMINAL.get().width else title)


def _weights(result: InspectResult, most: int) -> list[str]:
    total = result.metrics["weight_bytes"] or 1
    rows = [
        (
            format_named(result.format).own_name(w.name, None),
            display.tensor(w.dtype, w.shape),
            display.size(w.bytes),
            display.percent(w.bytes, total),
        )
        for w in heapq.nlargest(most, result.weights, key=lambda weight: weight.bytes)
    ]
    return tables.fitted(rows, "<<>>")
