"""Summarizes a comparison in one line, such as `same structure, new values`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from modelgate.analysis.compare import attribution, ensembles, layers
from modelgate.analysis.compare.comparison import Comparison
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.contract.tensors import is_buffer
from modelgate.analysis.function import verdict
from modelgate.core import display

_MOST_NAMED = 2


def summarize(comparison: Comparison) -> str:
    parts = [*_carried(comparison), _of_the_model(comparison)]
    # A server's config that is checked by itself has no weights or operators to speak of.
    if comparison.parts and not (comparison.pairs or comparison.have_graphs or comparison.new.contract.tabular):
        return "; ".join([*parts[:-1], *_interface(comparison)])
    computed = ["does something else"] if _has_other_function(comparison) else []
    # A converter rewrites its own notes in every export, so they must not stand before a change to the model.
    return "; ".join([*computed, *([parts[-1], *parts[:-1]] if _are_restructured(comparison) else parts)])


def _has_other_function(comparison: Comparison) -> bool:
    return any(not change.doubtful for change in verdict.changes(comparison))


def _are_restructured(comparison: Comparison) -> bool:
    kept = len(comparison.by_change["revalued"]) + len(comparison.by_change["unchanged"])
    return kept < len(comparison.pairs) or bool(comparison.op_counts)


def _carried(comparison: Comparison) -> Iterator[str]:
    for change in ("removed", "changed", "added"):
        if names := [part_change.name for part_change in comparison.parts if part_change.change == change]:
            yield f"{display.listing(names)} {change}"
    kinds = [difference.change.change for difference in comparison.differences if difference.change.role == "labels"]
    yield from [f"labels {' and '.join(kinds)}"] if kinds else []


def _of_the_model(comparison: Comparison) -> str:
    old, new = comparison.old, comparison.new
    trees = ensembles.of_both(old, new)
    inside = [
        *([f"{old.format} -> {new.format}"] if old.format != new.format else []),
        *_estimator(comparison),
        *((list(ensembles.growth(*trees)) or _weights(comparison)) if trees else _weights(comparison)),
        *_operators(comparison),
    ]
    inside = inside or list(_operator_details(comparison))
    outside = [*_interface(comparison), *map(str, comparison.raised_runtimes)]
    revalued = len(comparison.by_change["revalued"])
    kept = comparison.by_change["revalued"] + comparison.by_change["unchanged"]
    changed, undecoded = comparison.values_changed, comparison.undecoded_changes
    hidden = [f"a difference in {display.listing(undecoded)}, which modelgate does not decode"] if undecoded else []
    if hidden and not (revalued or outside or _are_restructured(comparison)):
        return "; ".join([*hidden, *inside, *(["same weights"] if kept and changed is False else [])])
    if not inside and not outside:
        if changed is None or (undecoded is None and not changed):
            return "same structure; values not compared"
        if not changed and _has_other_function(comparison):
            return "same weights"
        if not changed:
            is_explained = any(not change.is_companion for change in comparison.parts) or comparison.differences
            is_same = is_explained or comparison.has_same_files is not False
            return "same structure, same values" + ("" if is_same else "; other bytes differ, such as names or layout")
        # Shapes and axes are constants too, and training leaves them alone.
        minority = 2 * revalued < len(kept) and 2 * _bytes(kept, "revalued") < _bytes(kept, "unchanged")
        return "same structure, new values" + (f" in {revalued:,} of {len(kept):,} weights" if minority else "")
    if revalued and trees:
        values = ["new values"]
    elif revalued:
        others = "other " if len(kept) < len(comparison.pairs) else ""
        # A quantized bias follows the scale of its input, so any change upstream gives it new values.
        biases = " (only biases)" if all(p.latest.part == "bias" for p in kept if p.change == "revalued") else ""
        values = [f"new values in {revalued:,} of {display.plural(len(kept), f'{others}weight')}{biases}"]
    else:
        values = ["same weights"] if changed is False and kept and len(kept) == len(comparison.pairs) else []
    return "; ".join([*outside, *inside, *values])


def notes(comparison: Comparison) -> Iterator[str]:
    old, new = comparison.old, comparison.new
    if comparison.unread:
        yield comparison.unread
    elif unknown := sum(not (a.digest and b.digest) for a, b in comparison.pairs if a and b):
        yield f"the values of {display.plural(unknown, 'weight')} are not in the model, and were not compared"
    if dict(old.input_shapes) != dict(new.input_shapes):
        before, after = (
            ", ".join(f"{name}={display.shape(sizes)}" for name, sizes in side.input_shapes.items()) or "none"
            for side in (old, new)
        )
        yield f"compute and memory were measured at different input shapes: {before} before, {after} now"


def _bytes(pairs: Sequence[Pair], change: str) -> int:
    return sum(pair.latest.bytes for pair in pairs if pair.change == change)


def _estimator(comparison: Comparison) -> Iterator[str]:
    old, new = (side.contract.tabular and side.contract.tabular.estimator for side in (comparison.old, comparison.new))
    if old and new and old != new and comparison.old.format == comparison.new.format:
        yield f"{display.shorten(old)} -> {display.shorten(new)}"


def _weights(comparison: Comparison) -> Iterator[str]:
    pairs, by_change = comparison.pairs, comparison.by_change
    for change, verb, side in (("added", "inserted", 1), ("removed", "removed", 0)):
        weights = [pair.latest for pair in by_change[change]]
        if state := sum(weight.bytes for weight in weights if weight.role == "optimizer"):
            yield f"{display.size(state)} of optimizer state {change}"
        learned = [weight for weight in weights if weight.role != "optimizer"]
        if buffers := [weight.name for weight in learned if weight.op is None and is_buffer(weight)]:
            yield f"{display.plural(len(buffers), 'buffer')} {change} ({display.listing(buffers, _MOST_NAMED)})"
        alone = {id(weight) for weight in learned if weight.op or not is_buffer(weight)}
        whole = _whole_layers(comparison.layers[side], alone) if alone else []
        if whole:
            names = (_layer_name(layer, (comparison.old, comparison.new)[side]) for layer in whole)
            named = f" ({', '.join(names)})" if len(whole) <= _MOST_NAMED else ""
            yield f"{display.plural(len(whole), 'layer')} {verb}{named}"
        if rest := len(alone) - sum(len(layer.members) for layer in whole):
            yield f"{display.plural(rest, 'other weight' if whole else 'weight')} {change}"
    if resized := by_change["resized"]:
        largest = display.shorten(attribution.label(max(resized, key=lambda pair: abs(pair.growth)).latest))
        yield f"{display.plural(len(resized), 'weight')} resized ({largest}{' and others' if resized[1:] else ''})"
    retyped = Counter((old.dtype, new.dtype) for old, new in pairs if old and new and old.dtype != new.dtype)
    if retyped:
        ((before, after), count), total = retyped.most_common(1)[0], retyped.total()
        yield f"{display.plural(total, 'weight')} retyped ({'mostly ' if count < total else ''}{before} -> {after})"


def _whole_layers(every: list[layers.Layer], alone: set[int]) -> list[layers.Layer]:
    """Returns the layers that were added or removed whole: they have a kernel, and all their weights are in `alone`."""
    return [
        layer
        for layer in every
        if len(layer.shape) > 1
        and all(id(weight) in alone and weight.role == "model" for _, _, weight in layer.members)
    ]


def _layer_name(layer: layers.Layer, snapshot: Snapshot) -> str:
    if layer.op is None:
        return display.shorten(layer.name)
    scope = "/".join(snapshot.place(layer.main.weight).scope)
    return f"{layer.op} {display.shorten(scope or layer.name)}".rstrip()


def _operators(comparison: Comparison) -> Iterator[str]:
    if fresh := [kind for kind, count in comparison.op_counts.items() if not count.old]:
        yield f"new operator{'s' if fresh[1:] else ''} {display.listing(fresh)}"
    for change in comparison.versions:
        if change.of == "opset" and change.old and change.new:
            yield f"opset {change.name} {change.old} -> {change.new}"


def _operator_details(comparison: Comparison) -> Iterator[str]:
    """Yields changes to operators' options and wiring, which the summary names only if nothing larger changed."""
    growth = [count.new - count.old for count in comparison.op_counts.values()]
    for verb, count in (("added", sum(max(n, 0) for n in growth)), ("removed", sum(max(-n, 0) for n in growth))):
        if count:
            yield f"{display.plural(count, 'operator')} {verb}"
    if comparison.versions:
        yield f"another version of {display.listing([change.name for change in comparison.versions])}"
    old, new = comparison.old.operators, comparison.new.operators
    if not growth and (kinds := [kind for kind in new if kind in old and old[kind].digest != new[kind].digest]):
        yield f"other options or inputs in {display.listing(kinds)}"


def _interface(comparison: Comparison) -> Iterator[str]:
    changes = [difference.change for difference in comparison.differences if difference.change.change != "requantized"]
    if prefixes := comparison.prefixes:
        prefix = display.shorten("".join(prefixes))
        yield f"the prefix {prefix} {'added to' if prefixes[1] else 'removed from'} every name"
    elif renamed := sum(change.role == "weight" and change.change == "renamed" for change in changes):
        yield f"{display.plural(renamed, 'weight')} renamed"
    ports = [change for change in changes if change.role not in ("weight", "labels", "file", "setting")]
    if len(ports) > _MOST_NAMED:
        yield display.plural(len(ports), "interface change")
        return
    for change in ports:
        role = "categories of" if change.role == "categories" else change.role
        what = change.subject if change.name is None else f"{role} {display.shorten(change.name)}"
        yield f"{what} {change.change}"
