"""Why a figure moved: its change in parts that add up."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from modelgate.analysis.compare.comparison import Comparison
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot, StoredWeight
from modelgate.analysis.graph import scopes
from modelgate.analysis.weights import places
from modelgate.core import display
from modelgate.core.results.diff import Attribution, Share, WeightChange

MOST_ROWS = 6


def _first_use(weight: StoredWeight) -> places.FirstUse | None:
    return places.FirstUse(weight.op or "", weight.op_name, weight.slot or 0, weight.part) if weight.op_name else None


def scope_of(weight: StoredWeight, snapshot: Snapshot) -> scopes.Path:
    return places.place(weight.name, _first_use(weight), snapshot.traits).scope


def label(weight: StoredWeight) -> str:
    return places.label(weight.name, _first_use(weight))


def _place(pair: Pair, comparison: Comparison) -> places.Place:
    snapshot = comparison.new if pair.new else comparison.old
    return places.place(pair.latest.name, _first_use(pair.latest), snapshot.traits)


def weight_change(pair: Pair, comparison: Comparison, relative_change: float | None) -> WeightChange:
    (old, new), place = pair, _place(pair, comparison)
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
    by_weight = [Share(label(pair.latest), *pair.sizes, _note(pair)) for pair in comparison.pairs if pair.growth]
    yield from _table(comparison, "weight", "file_bytes" if in_files else "weight_bytes", by_weight)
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


def _shares(old: Mapping[str, int], new: Mapping[str, int]) -> list[Share]:
    return [Share(name, old.get(name, 0), new.get(name, 0)) for name in sorted({*old, *new})]


def _by_scope(comparison: Comparison) -> list[Share]:
    """The scopes at the first level where the change divides."""
    scope = scopes.build(
        (_place(pair, comparison).scope, None, {"old": pair.sizes[0], "new": pair.sizes[1], "moved": abs(pair.growth)})
        for pair in comparison.pairs
    )
    while True:
        moved = [child for child in scope.children.values() if child.total["moved"]]
        if len(moved) != 1 or moved[0].own["moved"]:
            return [Share(child.name, child.total["old"], child.total["new"]) for child in moved]
        scope = moved[0]


def _table(
    comparison: Comparison, by: Literal["weight", "scope", "dtype", "operator"], metric: str, shares: list[Share]
) -> Iterator[Attribution]:
    old, new = comparison.old.metrics.get(metric), comparison.new.metrics.get(metric)
    moved = sorted((each for each in shares if each.old != each.new), key=lambda each: -abs(each.new - each.old))
    # A file can grow with no weight to blame, which is worth a row.
    if old is None or new is None or not (moved or (metric == "file_bytes" and old != new)):
        return
    rows, others = moved[:MOST_ROWS], len(moved[MOST_ROWS:])
    old, new = old - sum(row.old for row in rows), new - sum(row.new for row in rows)
    if others or old != new:
        parts = [display.plural(others, f"other {by}")] if others else []
        if new - old != sum(row.new - row.old for row in moved[MOST_ROWS:]):
            parts.append("the graph, scales and metadata" if metric == "file_bytes" else "the rest")
        rows.append(Share(", and ".join(parts), old, new, remainder=True))
    yield Attribution(by, metric, tuple(rows))
