"""A model on one screen, or the listings that were asked for."""

import heapq
from collections import Counter
from collections.abc import Sequence

from modelgate.core import display
from modelgate.core.results.inspect import InspectResult
from modelgate.core.results.ports import PortInfo
from modelgate.report import tables
from modelgate.report.inspect import _listings, _words
from modelgate.report.terminal import TERMINAL, columns, paint

_SCREEN = 24
_ROWS = 5
_PORTS = 3
_FEATURES = 8


def render(result: InspectResult) -> str:
    if result.listings:
        return _listings.render(result)
    sections = {
        "predicts": columns(_words.task(result), "<<"),
        f"features ({len(result.features or ()):,})": _features(result),
        "inputs": _ports(result.inputs),
        "preprocessing": tables.fitted(_words.preprocessing(result), "<<"),
        "outputs": _ports(result.outputs),
        "signatures": _signatures(result),
        "operators": _operators(result),
    }
    lines = [*tables.heading(result.path, _words.facts(result)), *_metrics(result)]
    for title, section in sections.items():
        if section:
            lines += [paint(title, "bold"), *section]
    if result.weights:
        rows = min(max(_SCREEN - len(lines) - 1, 3), _ROWS)
        lines += [paint(_weights_title(result, rows), "bold"), *_weights(result, rows)]
    return "\n".join(lines) + "\n"


def _metrics(result: InspectResult) -> list[str]:
    rows = [(title, text, exact and f"({exact})") for title, text, exact in _words.figures(result)]
    # The start of a digest serves for the whole, so a narrow screen loses nothing.
    digest = (result.digest or "")[: tables.line_width() - 2]
    return [
        *columns(rows, "<><"),
        *(paint(line, "dim") for note in (*_words.notes(result), digest) for line in tables.wrapped(note)),
        *tables.caveats(_words.causes(result), result.assumptions),
    ]


def _ports(ports: Sequence[PortInfo]) -> list[str]:
    shown = ports if len(ports) <= _PORTS + 1 else ports[:_PORTS]
    rows: list[Sequence[str]] = [_listings.port_cells(port) for port in shown]
    if rows and tables.room(rows) < min(max(len(row[0]) for row in rows), tables.SHORTEST_NAME):
        rows = [(*row[:2], "") for row in rows]
    more = len(ports) - len(shown)
    return tables.fitted(rows, "<<<") + _left_out(more)


def _features(result: InspectResult) -> list[str]:
    rows = _words.feature_rows(result)
    shown = rows if len(rows) <= _FEATURES + 1 else rows[:_FEATURES]
    more = len(rows) - len(shown)
    return tables.fitted(list(shown), "<<><") + _left_out(more)


def _left_out(count: int) -> list[str]:
    return [f"  and {count:,} more: --io lists all"] if count else []


def _signatures(result: InspectResult) -> list[str]:
    keys = [f"{info.key} (shown)" if info.key == result.signature else info.key for info in result.signatures]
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
            w.label,
            display.tensor(w.dtype, w.shape),
            display.size(w.bytes),
            display.percent(w.bytes, total),
        )
        for w in heapq.nlargest(most, result.weights, key=lambda weight: weight.bytes)
    ]
    return tables.fitted(rows, "<<>>")
