"""What happened to the values, in one line and by layer. It says only what the numbers support."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from modelgate.analysis.compare import attribution
from modelgate.analysis.compare.comparison import Comparison
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.compare.values import Kind, Move, is_learned
from modelgate.core import display
from modelgate.core.results.diff import LayerChange

# Two calibrations on like data stay within this factor.
_NOTABLE_RATIO = 4
_NOTES: dict[Kind, str] = {
    "rounded": "the same values in another precision",
    "unrelated": "unrelated values",
    "scaled": "the same values, multiplied",
    "zeroed": "all zero now",
    "filled": "was all zero",
    "non-finite": "NaN or infinite values",
    "transposed": "transposed",
    "rows": "rows in another order",
    "columns": "columns in another order",
    "relaid": "the same values in another layout",
    "shuffled": "the same values in other places",
}
_OLD, _DIFFERENCE = attrgetter("distance.old"), attrgetter("distance.difference")
_ODDITIES: tuple[Kind, ...] = ("non-finite", "zeroed", "transposed", "rows", "columns", "shuffled", "scaled", "relaid")


class _Layer(NamedTuple):
    name: str
    moves: list[Move]
    # Whether it has a matrix or a kernel, of which more can be told than of a vector.
    has_kernel: bool
    kind: Kind


def _layer(name: str, moves: list[Move]) -> _Layer:
    telling = max(moves, key=_tells) if moves[1:] else moves[0]
    return _Layer(name, moves, any(len(move.pair.latest.shape) > 1 for move in moves), telling.kind)


def _tells(move: Move) -> tuple[bool, bool, int]:
    return move.kind == "non-finite", not move.keeps_values, move.distance.elements


def tell(comparison: Comparison) -> tuple[str | None, tuple[LayerChange, ...]]:
    moves, new = comparison.moves, comparison.new
    assert new.origin is not None
    kept = [pair for pair in comparison.pairs if pair.old and pair.new and is_learned(pair.new, new.origin)]
    names = {id(pair): _layer_name(pair, comparison) for pair in kept}
    by_name: dict[str, list[Move]] = {}
    for move in (move for move in moves if move.is_learned and move.distance.difference != 0):
        by_name.setdefault(names[id(move.pair)], []).append(move)
    layers = [_layer(name, own) for name, own in by_name.items()]
    every = list(dict.fromkeys(names.values()))
    measured = {id(move.pair) for move in moves}
    unknown = sum(id(pair) not in measured and pair.change != "unchanged" for pair in kept)
    parts = list(_of_layers(layers, every, bool(new.dialect), unknown))
    if not layers and any(move.is_learned and move.pair.change == "retyped" for move in moves):
        parts.insert(0, "exactly the same values in another precision")
    scales = list(_of_scales(comparison, moves))
    # Where the values are only rounded, the scales are the news.
    parts = [*scales, *parts] if all(layer.kind == "rounded" for layer in layers) else [*parts, *scales]
    rows = [LayerChange(layer.name, _relative(layer.moves), _NOTES.get(layer.kind)) for layer in layers]
    rows.sort(key=lambda row: -(math.inf if row.relative_change is None else row.relative_change))
    return "; ".join(parts) or None, tuple(rows)


def _layer_name(pair: Pair, comparison: Comparison) -> str:
    weight = pair.latest
    if weight.op_name:
        return weight.op_name.strip("/").rpartition("/")[0] or weight.op_name
    scope = comparison.place(pair).scope
    return ("/" if "/" in weight.name else ".").join(scope) or weight.name


def _relative(moves: Sequence[Move]) -> float | None:
    old, difference = sum(map(_OLD, moves)), sum(map(_DIFFERENCE, moves))
    return math.sqrt(difference / old) if old and math.isfinite(old + difference) else None


def _by(layers: Sequence[_Layer]) -> str:
    relative = _relative([move for layer in layers for move in layer.moves])
    return "" if relative is None else f", by {display.share(relative)}"


def _named(layers: Sequence[_Layer]) -> str:
    return display.listing([layer.name for layer in layers], 2)


def _of_layers(layers: Sequence[_Layer], every: Sequence[str], is_ordered: bool, unknown: int) -> Iterator[str]:
    """Yields phrases on how the layers' values moved. `unknown` counts the changed weights that have no distance."""
    for kind in _ODDITIES:
        if odd := [layer for layer in layers if layer.kind == kind]:
            words = "kernel transposed" if kind == "transposed" else _NOTES[kind]
            yield f"{words} in {_named(odd)}"
    rounded = [layer for layer in layers if layer.kind == "rounded"]
    trained = [layer for layer in layers if layer.kind != "rounded" and layer.kind not in _ODDITIES]
    kernels = Counter(layer.kind for layer in trained if layer.has_kernel)
    is_unrelated = kernels["unrelated"] > 0.7 * kernels.total()
    is_tuned = (_relative([move for layer in trained for move in layer.moves]) or math.inf) < 0.5
    if trained and len(trained) >= 0.9 * len(every) and len(every) > 1:
        if is_unrelated:
            yield "unrelated values, as after training from scratch"
        else:
            yield f"{'fine-tuned' if is_tuned else 'changed'} throughout{_by(trained)}"
    elif trained:
        is_head = is_ordered and len(every) > 1 and [layer.name for layer in trained] == list(every[-1:])
        which = f"the head ({_named(trained)})" if is_head else _named(trained)
        what = "has unrelated values" if is_unrelated else f"{'tuned' if is_tuned else 'changed'}{_by(trained)}"
        only = "only " if len(trained) == len(layers) < len(every) and not unknown else ""
        yield f"{only}{which} {what.replace('has', 'have', 1) if trained[1:] and is_unrelated else what}"
    if rounded:
        others = "elsewhere " if len(rounded) < len(layers) else ""
        yield f"{others}the same values in another precision{_by(rounded).replace(', by', ', off by')}"
    elif layers and not trained and len(layers) < len(every) and not unknown:
        yield "the other layers are the same"
    if layers and unknown:
        yield f"{display.plural(unknown, 'changed weight')} cannot be compared"


def _of_scales(comparison: Comparison, moves: Sequence[Move]) -> Iterator[str]:
    counts = Counter((old > 1, new > 1) for old, new in (move.scale_counts for move in moves) if old and new)
    for key, words in (
        ((False, True), "per-tensor turned per-channel"),
        ((True, False), "per-channel turned per-tensor"),
    ):
        if counts[key]:
            yield f"{words} in {display.plural(counts[key], 'weight')}"
    before, after = _activation_scales(comparison.old), _activation_scales(comparison.new)
    ratios = [(max(old, after[name]) / min(old, after[name]), name) for name, old in before.items() if name in after]
    ratios += [(move.scale_ratio, attribution.label(move.pair.latest)) for move in moves if move.scale_ratio > 1]
    if notable := [ratio for ratio in ratios if ratio[0] >= _NOTABLE_RATIO]:
        most = max(ratio for ratio, _ in notable)
        # The first is nearest to the input, and so to the cause.
        name = next(name for ratio, name in notable if ratio > most / 2)
        scales = display.plural(len(notable), "scale")
        yield f"{scales} moved, up to {most:,.0f}-fold (first at {display.shorten(name)})"


def _activation_scales(snapshot: Snapshot) -> dict[str, float]:
    assert snapshot.origin is not None
    model = snapshot.origin.model
    tensors = model.entry.tensors if model.entry else {}
    ports = {port.tensor: port.names[0] for port in (*(model.inputs or ()), *(model.outputs or ()))}
    return {
        ports.get(key) or snapshot.traits.own_name(tensor.name, ""): tensor.quantization.scales[0]
        for key, tensor in tensors.items()
        if tensor.quantization and not tensor.weight and len(tensor.quantization.scales) == 1
        if 0 < tensor.quantization.scales[0] < math.inf
    }
