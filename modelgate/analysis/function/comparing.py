"""Compares what two versions of a model compute, as far as their weights are the same."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from modelgate.analysis import preprocessing
from modelgate.analysis.compare.comparison import Comparison
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.contract import ports
from modelgate.analysis.function import backends, focus, kernels, lowering, outputs, ranges, storing, training, weights
from modelgate.analysis.function.change import Change
from modelgate.analysis.function.kernels import Link
from modelgate.analysis.function.matching import Matcher
from modelgate.analysis.function.paths import OutputPair, Paths
from modelgate.analysis.function.version import Version
from modelgate.core import dtypes
from modelgate.core.flow import Flow
from modelgate.core.model import TensorKey, Weight
from modelgate.core.results.ports import PortInfo

# With more weights than this, comparing them in stacks is faster than reading a corner of each.
_MANY_WEIGHTS = 2000


def changes(comparison: Comparison) -> list[Change]:
    """Returns how the new version computes something else than the old, the certain changes first."""
    old, new = comparison.old, comparison.new
    found = list(backends.changes(old, new))
    if comparison.have_graphs:
        found += _of_graphs(comparison)
    elif old.format == new.format and not new.contract.tabular and not comparison.by_change["added"]:
        found += weights.changes(comparison, ())
    return sorted(dict.fromkeys(found), key=lambda change: change.doubtful)


def was_trained(comparison: Comparison) -> bool:
    """Says whether the new version has weights that no conversion of the old one gives. False if that is not known."""
    old, new = comparison.old, comparison.new
    if old.missing or comparison.unread:
        return False
    trees = [side.contract.tabular and side.contract.tabular.trees for side in (old, new)]
    if trees[0] and trees[1]:
        is_regrown = (trees[0].count, trees[0].nodes) != (trees[1].count, trees[1].nodes)
        return is_regrown or (old.format == new.format and bool(comparison.values_changed))
    if _has_new_hidden_weights(comparison):
        return True
    if not (old.origin and new.origin):
        # A baseline has only digests. A weight in another type is then taken to be converted.
        return bool(comparison.by_change["revalued"] or comparison.by_change["resized"])
    flows = (_flow(old, None), _flow(new, None)) if comparison.have_graphs else (None, None)
    if flows[0] and flows[1]:
        before, after = Version(old, flows[0]), Version(new, flows[1])
        if before.stored and after.stored:
            links = kernels.link(before, after, _rounded(comparison))
            lone = zip((before, after), kernels.unlinked(before, after, links), strict=True)
            dtypes_of = [{side.stored[at].weight.dtype for at in own if at in side.stored} for side, own in lone]
            # A converter may lay a recurrent layer out anew, or round a small kernel beyond recognition.
            is_converted = old.dialect != new.dialect or dtypes_of[0] != dtypes_of[1]
            return all(dtypes_of) and not (is_converted and links)
    return training.has_trained_kernels(old, new, comparison.pairs)


def _flow(snapshot: Snapshot, only: set[TensorKey] | None) -> Flow | None:
    if snapshot.origin:
        return snapshot.origin.once(lowering.lower) if only is None else lowering.lower(snapshot.origin, only)
    flow = storing.flow(snapshot.flow)
    return flow if flow and len(flow.outputs) == len(snapshot.contract.outputs or ()) else None


def _of_graphs(comparison: Comparison) -> Iterator[Change]:
    old, new = comparison.old, comparison.new
    is_retrained = old.operators == new.operators and training.is_retrained(old, new, comparison.pairs)
    if is_retrained and len(new.contract.outputs or ()) == 1:
        # The same operators, each fed by the same types, end in the same way.
        return
    is_retrained = is_retrained or _has_new_hidden_weights(comparison)
    only = focus.tensors(old, new)
    flows = _flow(old, only), _flow(new, only)
    if flows[0] is None or flows[1] is None:
        return
    pairs = _output_pairs(old, new)
    certain = [(pair.old, pair.new, pair.name) for pair in pairs if pair.is_certain]
    of_kinds = list(outputs.changes(flows[0], flows[1], certain))
    of_paths = (
        [] if is_retrained else list(_of_paths(comparison, Version(old, flows[0]), Version(new, flows[1]), pairs))
    )
    yield from _merged(of_kinds, of_paths)


def _has_new_hidden_weights(comparison: Comparison) -> bool:
    """Says whether an operator that keeps its weights in attributes, as a support vector machine does, has others."""
    origin = comparison.new.origin
    return bool(origin and comparison.undecoded_changes and origin.dialect.types_with("hides_weights"))


def _merged(of_kinds: Sequence[Change], of_paths: Sequence[Change]) -> Iterator[Change]:
    """Yields one change for each output: its cause where that is certain, with what callers see as a detail."""
    effects = {change.subject: change for change in of_kinds}
    for change in of_paths:
        own = [name for name in (change.subject, *change.also) if name in effects]
        if not change.doubtful:
            yield change._replace(details=(*(effects.pop(name).message for name in own), *change.details))
        elif not own:
            yield change
    yield from effects.values()


def _of_paths(comparison: Comparison, old: Version, new: Version, pairs: Sequence[OutputPair]) -> Iterator[Change]:
    links = kernels.link(old, new, _rounded(comparison))
    resized = _is_resized(old.snapshot, new.snapshot)
    edits = None if resized else _edits(comparison)
    found: list[Change] = []
    if links or not (old.layers or new.layers or (comparison.values_changed and new.snapshot.contract.tabular)):
        matcher = Matcher(old, new, links, _input_pairs(comparison), resized)
        found += Paths(matcher, links, edits, resized).changes(pairs)
        found += ranges.changes(old, new, links, _deviation(new.snapshot) or _deviation(old.snapshot))
    odd: list[Change] = []
    if edits == 0:
        explained = {new.stored[link.new].weight.name for link in links if not link.is_plain}
        odd += weights.changes(comparison, explained)
    if not odd and _is_partly_trained(old, new, links):
        found = [
            change._replace(details=(*change.details, "other layers were trained"), doubtful=True) for change in found
        ]
    yield from (change._replace(doubtful=True) if resized else change for change in found)
    yield from odd


def _deviation(snapshot: Snapshot) -> float | None:
    """Returns what callers divide an image's pixels by, if the model states that for its one input."""
    steps = [own for own in (snapshot.contract.preprocessing or {}).values() if "colours" in own and "std" in own]
    values = preprocessing.numbers_in(steps[0]["std"]) if len(steps) == 1 else None
    return values[0] if values and values[0] > 0 else None


def _edits(comparison: Comparison) -> int | None:
    """Returns how many operators were added or removed, or None if the versions have other sets of operators."""
    old, new = comparison.old, comparison.new
    if old.dialect != new.dialect or old.opsets != new.opsets:
        return None
    return sum(abs(count.new - count.old) for count in comparison.op_counts.values())


def _is_resized(old: Snapshot, new: Snapshot) -> bool:
    """Says whether the inputs have other fixed sizes, which constants inside may follow."""
    before, after = ([_sizes(side, port) for port in side.contract.inputs or ()] for side in (old, new))
    return sorted(before) != sorted(after)


def _sizes(snapshot: Snapshot, port: PortInfo) -> list[int]:
    shape = snapshot.input_shapes.get(port.name, port.shape) or ()
    # A dynamic batch is measured at 1.
    return sorted(
        size if isinstance(size, int) else 0
        for at, size in enumerate(shape)
        if size != 1 and (at or isinstance(size, int))
    )


def _is_partly_trained(old: Version, new: Version, links: list[Link]) -> bool:
    """Says whether a layer has the shape of one of the base's, and a kernel that does not follow from it."""
    before, after = kernels.unlinked(old, new, links)
    if not old.stored:
        return bool(before and after)
    shapes = [
        Counter(side.stored[at].shape for at in own if at in side.stored) for side, own in ((old, before), (new, after))
    ]
    return bool(shapes[0] & shapes[1])


def _rounded(comparison: Comparison) -> dict[Weight, Weight]:
    old, new = comparison.old, comparison.new
    if len(new.weights) < _MANY_WEIGHTS or not comparison.by_change["retyped"]:
        return {}
    sources = {id(own): source for side in (old, new) for own, source in zip(side.weights, side.sources, strict=False)}
    kept = (move.pair for move in comparison.moves if move.keeps_values)
    return {sources[id(pair.new)]: sources[id(pair.old)] for pair in kept}


def _input_pairs(comparison: Comparison) -> dict[int, int]:
    """Returns the old index of each input that is surely the same one, and takes the same values."""
    old, new = comparison.old, comparison.new
    before, after = old.contract.inputs or (), new.contract.inputs or ()
    if any(difference.change.role == "preprocessing" for difference in comparison.differences):
        # `preprocessing-change` reports it.
        return {}
    pairs = ports.pair_ports(before, after, ports.is_conversion(old, new))
    certain = _certain(before, after, pairs)
    return {
        target: source
        for target, source in pairs.items()
        if target in certain and _takes_same_values(before[source], after[target])
    }


def _takes_same_values(old: PortInfo, new: PortInfo) -> bool:
    return (
        old.dtype == new.dtype
        or all(_is_real(port) for port in (old, new))
        or {old.dtype, new.dtype} <= {"int32", "int64"}
    )


def _is_real(port: PortInfo) -> bool:
    return dtypes.is_float(port.dtype) or port.scale is not None


def _output_pairs(old: Snapshot, new: Snapshot) -> list[OutputPair]:
    before, after = old.contract.outputs or (), new.contract.outputs or ()
    is_conversion = ports.is_conversion(old, new)
    # Callers that take the outputs by position do not mind their names.
    by_position = not is_conversion and new.contract.ordered_interface and not new.contract.outputs_inferred
    pairs, found = ports.pair_ports(before, after, is_conversion), []
    certain = _certain(before, after, pairs)
    for target, source in sorted(pairs.items()):
        is_certain = target in certain or (by_position and source == target)
        found.append(OutputPair(source, target, after[target].key or after[target].name, is_certain))
    return found


def _certain(old: Sequence[PortInfo], new: Sequence[PortInfo], pairs: Mapping[int, int]) -> set[int]:
    """Returns the new ports that callers take for their partners: they have one name, or no other has their sizes."""
    before, after = ([tuple(ports.wide_sizes(port.shape or ())) for port in side] for side in (old, new))
    counts = Counter(before), Counter(after)

    def is_certain(source: int, target: int) -> bool:
        was, now = old[source], new[target]
        if (was.key or was.name) == (now.key or now.name) or (
            len(old) == len(new) == 1 and None in (was.shape, now.shape)
        ):
            return True
        return before[source] == after[target] and counts[0][before[source]] == counts[1][after[target]] == 1

    return {target for target, source in pairs.items() if is_certain(source, target)}
