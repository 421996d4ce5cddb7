"""Which old weight each new one is: by unique content, then by place in the graph and shape, then by name.

Converters renumber names when a layer is inserted, so an old name can mean another layer.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from modelgate.analysis.compare import layers
from modelgate.analysis.compare.layers import Layer
from modelgate.analysis.compare.snapshot import Snapshot, StoredWeight
from modelgate.core import dtypes
from modelgate.core.results.diff import WeightChangeKind


class Pair(NamedTuple):
    """At least one side has the weight."""

    old: StoredWeight | None
    new: StoredWeight | None

    @property
    def latest(self) -> StoredWeight:
        weight = self.new or self.old
        assert weight is not None
        return weight

    @property
    def sizes(self) -> tuple[int, int]:
        return self.old.bytes if self.old else 0, self.new.bytes if self.new else 0

    @property
    def growth(self) -> int:
        return self.sizes[1] - self.sizes[0]

    @property
    def change(self) -> WeightChangeKind:
        old, new = self
        if old is None or new is None:
            return "added" if old is None else "removed"
        if old.shape == new.shape and old.dtype != new.dtype:
            return "retyped"
        if old.shape != new.shape or old.bytes != new.bytes:
            return "resized"
        return "revalued" if old.digest and new.digest and old.digest != new.digest else "unchanged"

    @property
    def is_structural(self) -> bool:
        return self.change not in ("revalued", "unchanged")


def pair(old: Snapshot, new: Snapshot) -> list[Pair]:
    """Every weight of both sides, once: the new ones in their order, then the removed ones."""
    matching = _Matching(old, new)
    if list(map(_identity, old.weights)) == list(map(_identity, new.weights)):
        return list(map(Pair, old.weights, new.weights))
    if prefixes := prefix_change(old, new):
        matching.by_rest_of_name(*prefixes)
    matching.by_unique_content()
    matching.by_place()
    matching.by(lambda weight: (weight.name.removesuffix("_quantized"), weight.shape))
    matching.by(lambda weight: (weight.name, weight.op))
    matching.by_quantized_shape()
    # What is left has moved, or is one of several with the same content.
    matching.by(lambda weight: _content(weight) if weight.digest else id(weight))
    sources = {target: old.weights[source] for source, target in matching.targets.items()}
    return [
        *(Pair(sources.get(index), weight) for index, weight in enumerate(new.weights)),
        *(Pair(weight, None) for index, weight in enumerate(old.weights) if index not in matching.targets),
    ]


def prefix_change(old: Snapshot, new: Snapshot) -> tuple[str, str] | None:
    """Returns the old prefix and the new one, of which one is empty, if every weight's name gained or lost one."""
    before, after = ({each.name for each in side.weights if each.role != "optimizer"} for side in (old, new))
    if old.dialect or new.dialect or len(before) != len(after) or len(before) < 2 or before == after:
        return None
    short, long = sorted((min(before), min(after)), key=len)
    prefix = long.removesuffix(short)
    lost, gained = (prefix, "") if long == min(before) else ("", prefix)
    return (lost, gained) if {gained + name for name in before} == {lost + name for name in after} else None


def _identity(weight: StoredWeight) -> Hashable:
    return weight.name, weight.op, weight.slot


def _content(weight: StoredWeight) -> Hashable:
    return weight.digest, weight.dtype, weight.shape


def _unique(snapshot: Snapshot) -> Mapping[Hashable, int]:
    counts = Counter(map(_content, snapshot.weights))
    return {_content(w): index for index, w in enumerate(snapshot.weights) if w.digest and counts[_content(w)] == 1}


class _Matching:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self._old, self._new = old, new
        # By the old weight's index, the new one's.
        self.targets: dict[int, int] = {}
        self._taken: set[int] = set()

    def by_unique_content(self) -> None:
        old, new = _unique(self._old), _unique(self._new)
        links = ((index, new[content]) for content, index in old.items() if content in new)
        self._link(
            (source, target) for source, target in links if source not in self.targets and target not in self._taken
        )

    def by_rest_of_name(self, lost: str, gained: str) -> None:
        self._match(
            {index: gained + weight.name for index, weight in enumerate(self._old.weights)},
            {index: lost + weight.name for index, weight in enumerate(self._new.weights)},
        )

    def by_place(self) -> None:
        """Layers whose kernel is already paired are landmarks, and those between two landmarks are lined up."""
        old, new = layers.group(self._old), layers.group(self._new)
        by_kernel = {layer.indexes[layer.main]: layer for layer in new}
        landmarks = {}
        for layer in old:
            if (partner := by_kernel.get(self.targets.get(layer.indexes[layer.main], -1))) is not None:
                landmarks[layer] = partner
                self._within(layer, partner)
        old_runs = _runs(old, landmarks)
        for key, run in _runs(new, {layer: layer for layer in landmarks.values()}).items():
            for before, after in layers.line_up(old_runs.get(key, []), run):
                self._within(before, after)

    def by(self, key: Callable[[StoredWeight], Hashable]) -> None:
        self._match(
            {index: key(weight) for index, weight in enumerate(self._old.weights)},
            {index: key(weight) for index, weight in enumerate(self._new.weights)},
        )

    def by_quantized_shape(self) -> None:
        """A quantizer renames kernels and reorders their operators, but keeps their shapes."""
        old, new = (
            {i: (w.shape, dtypes.is_float(w.dtype) == is_old) for i, w in enumerate(side.weights) if len(w.shape) > 1}
            for side, is_old in ((self._old, True), (self._new, False))
        )
        self._match(old, new)

    def _within(self, old: Layer, new: Layer) -> None:
        keys: list[Callable[[object, StoredWeight], Hashable]] = [lambda slot, weight: (slot, weight.shape)]
        keys.append((lambda slot, weight: slot) if old.kind == new.kind else (lambda slot, weight: weight.shape))
        for key in keys:
            self._match(
                *(
                    {i: key(*member) for i, member in zip(side.indexes, side.members, strict=True)}
                    for side in (old, new)
                )
            )

    def _match(self, old: Mapping[int, Hashable], new: Mapping[int, Hashable]) -> None:
        free_old = [item for item in old.items() if item[0] not in self.targets]
        free_new = [item for item in new.items() if item[0] not in self._taken]
        self._link((source, target) for (source, _), (target, _) in layers.match(free_old, free_new, lambda i: i[1]))

    def _link(self, links: Iterable[tuple[int, int]]) -> None:
        for source, target in links:
            self.targets[source] = target
            self._taken.add(target)


def _runs(sequence: list[Layer], landmarks: Mapping[Layer, Layer]) -> Mapping[Hashable, list[Layer]]:
    """The other layers, by the last landmark with a kernel: converters move small constants about."""
    runs: dict[Hashable, list[Layer]] = {}
    last: dict[bool, Layer] = {}
    for layer in sequence:
        placed = layer.op is not None
        if layer not in landmarks:
            runs.setdefault((placed, last.get(placed)), []).append(layer)
        elif len(layer.shape) > 1:
            last[placed] = landmarks[layer]
    return runs
