"""Splits a metric's change into parts that add up: by weight, scope, dtype or operator type."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from modelgate.analysis.compare.comparison import Comparison
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import StoredWeight
from modelgate.analysis.weights import places
from modelgate.core import display
from modelgate.core.results.diff import Attribution, Share, WeightChange

MOST_ROWS = 6
# A name or a weight, before and after. Only the few that are shown become a `Share`.
_Row = tuple[str | Pair, int, int]


def label(weight: StoredWeight) -> str:
    return places.label(weight.name, weight.first_use)


def weight_change(pair: Pair, comparison: Comparison, relative_change: float | None) -> WeightChange:
    (old, new), place = pair, comparison.place(pair)
    return WeightChange(
        pair.latest.name,
        old.name if old else None,
        pair.change,
        *pair.sizes,
        old.dtype if old else None,
        new.dtype if new else None,
        old.shape if old else None,
        new.shape if new else None,
        place.scope,
        relative_change,
        place.short_name,
        place.label,
    )


def attribute(comparison: Comparison) -> Iterator[Attribution]:
    sides = comparison.old, comparison.new
    # A graph without its checkpoint counts weights that are in no file.
    in_files = all((side.metrics.get("file_bytes") or 0) >= (side.metrics.get("weight_bytes") or 0) for side in sides)
    yield from _table(comparison, "weight", "file_bytes" if in_files else "weight_bytes", _by_weight(comparison))
    yield from _table(comparison, "scope", "weight_bytes", _by_scope(comparison))
    by_dtype = _shares(*(_sum((weight.dtype, weight.bytes) for weight in side.weights) for side in sides))
    yield from _table(comparison, "dtype", "weight_bytes", by_dtype)
    # Two lower bounds have no difference to explain.
    if not any("macs" in side.incomplete for side in sides):
        by_operator = _shares(*({kind: use.macs for kind, use in side.operators.items()} for side in sides))
        yield from _table(comparison, "operator", "macs", by_operator)


def _note(pair: Pair) -> str:
    old, new = pair
    if old is None or new is None:
        return f"{pair.change}, {display.tensor(pair.latest.dtype, pair.latest.shape)}"
    if old.shape == new.shape:
        return f"{old.dtype} -> {new.dtype}" if old.dtype != new.dtype else "other sparsity"
    if old.dtype == new.dtype:
        return f"{display.shape(old.shape)} -> {display.shape(new.shape)}"
    return f"{display.tensor(old.dtype, old.shape)} -> {display.tensor(new.dtype, new.shape)}"


def _sum(parts: Iterable[tuple[str, int]]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for name, amount in parts:
        totals[name] += amount
    return totals


def _shares(old: Mapping[str, int], new: Mapping[str, int]) -> list[_Row]:
    return [(name, old.get(name, 0), new.get(name, 0)) for name in sorted({*old, *new})]


def _by_weight(comparison: Comparison) -> list[_Row]:
    return [(pair, *pair.sizes) for pair in comparison.pairs]


def _by_scope(comparison: Comparison) -> list[_Row]:
    """Returns the change in weight size by name prefix, at the first depth where more than one group changed."""
    if not any(pair.growth for pair in comparison.pairs):
        return []
    rows = [("/".join((*comparison.place(pair).scope, "")), *pair.sizes) for pair in comparison.pairs]
    moved = {home for home, old, new in rows if home and old != new}
    shared = os.path.commonprefix(list(moved)).rpartition("/")[0]  # noqa: RUF071
    # A scope whose own weights changed is not looked into.
    above = shared.rpartition("/")[0] if f"{shared}/" in moved else shared
    start, totals = f"{above}/" if above else "", dict[str, _Row]()
    for home, old, new in rows:
        if home.startswith(start) and home != start:
            scope = home[: home.index("/", len(start))]
            _, before, after = totals.get(scope, (scope, 0, 0))
            totals[scope] = scope, before + old, after + new
    return list(totals.values())


def _table(
    comparison: Comparison, by: Literal["weight", "scope", "dtype", "operator"], metric: str, parts: list[_Row]
) -> Iterator[Attribution]:
    old, new = comparison.old.metrics.get(metric), comparison.new.metrics.get(metric)
    moved = sorted((part for part in parts if part[1] != part[2]), key=lambda row: -abs(row[2] - row[1]))
    # A file can grow with no weight to blame, which is worth a row.
    if old is None or new is None or not (moved or (metric == "file_bytes" and old != new)):
        return
    rows, others = [_share(*row) for row in moved[:MOST_ROWS]], moved[MOST_ROWS:]
    # The last row holds the rest: whatever changed and is not listed.
    steady = sum(before for _, before, after in parts if before == after)
    old, new = old - steady - sum(row.old for row in rows), new - steady - sum(row.new for row in rows)
    if others or old != new:
        words = [display.plural(len(others), f"other {by}")] if others else []
        if new - old != sum(after - before for _, before, after in others):
            overhead = "the graph, scales and metadata" if comparison.new.dialect else "headers and metadata"
            tabular = comparison.new.contract.tabular
            overhead = "the trees' other fields, and metadata" if tabular and tabular.trees else overhead
            words.append(overhead if metric == "file_bytes" else "the rest")
        rows.append(Share(", and ".join(words), int(old), int(new), remainder=True))
    yield Attribution(by, metric, tuple(rows))


def _share(what: str | Pair, old: int, new: int) -> Share:
    return Share(what, old, new) if isinstance(what, str) else Share(label(what.latest), old, new, _note(what))
