"""Pairs old weights with new ones: by unique content, then by position in the graph and shape, then by name.

Converters renumber names when a layer is inserted, so an old name can mean another layer.
"""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from operator import attrgetter, eq, itemgetter
from typing import NamedTuple

from modelgate.analysis.compare import layers
from modelgate.analysis.compare.layers import Layer
from modelgate.analysis.compare.snapshot import Snapshot, StoredWeight
from modelgate.core import dtypes
from modelgate.core.results.diff import WeightChangeKind

_SLOT, _SHAPE, _SLOT_AND_SHAPE = attrgetter("slot"), attrgetter("weight.shape"), attrgetter("slot", "weight.shape")
_content = attrgetter("digest", "dtype", "shape")
_identity = attrgetter("name", "op", "slot")
_Key = Callable[[StoredWeight], Hashable]


class Pair(NamedTuple):
    """An old weight and its new version. One of them is None if the weight was added or removed."""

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
        old, new = self
        return (new.bytes if new else 0) - (old.bytes if old else 0)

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


def pair(
    old: Snapshot,
    new: Snapshot,
    prefixes: tuple[str, str] | None,
    grouped: Callable[[], tuple[list[Layer], list[Layer]]],
) -> list[Pair]:
    """Matches old weights to new ones.

    Returns a pair for each new weight in order, then one for each removed weight.
    """
    matching = _Matching(old, new)
    if len(old.weights) == len(new.weights) and all(map(eq, map(_identity, old.weights), map(_identity, new.weights))):
        return list(map(Pair, old.weights, new.weights))
    if prefixes:
        matching.by_rest_of_name(*prefixes)
    matching.by_unique_content()
    if not matching.is_done:
        matching.by_place(*grouped())
    matching.by(lambda weight: (weight.name.removesuffix("_quantized"), weight.shape))
    matching.by(attrgetter("name", "op"))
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
    if old.dialect or new.dialect:
        return None
    before, after = ({weight.name for weight in side.weights if weight.role != "optimizer"} for side in (old, new))
    if len(before) != len(after) or len(before) < 2 or before == after:
        return None
    short, long = sorted((min(before), min(after)), key=len)
    prefix = long.removesuffix(short)
    lost, gained = (prefix, "") if long == min(before) else ("", prefix)
    is_everywhere = all(name.startswith(lost) and gained + name[len(lost) :] in after for name in before)
    return (lost, gained) if is_everywhere else None


def _unique(snapshot: Snapshot, digests: Container[str | None]) -> Mapping[Hashable, int]:
    contents = {at: _content(weight) for at, weight in enumerate(snapshot.weights) if weight.digest in digests}
    counts = Counter(contents.values())
    return {content: at for at, content in contents.items() if counts[content] == 1}


class _Matching:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self._old, self._new = old, new
        # The new weight's index, by the old one's.
        self.targets: dict[int, int] = {}
        self._taken: set[int] = set()

    @property
    def is_done(self) -> bool:
        return len(self.targets) == min(len(self._old.weights), len(self._new.weights))

    def by_unique_content(self) -> None:
        if self.is_done:
            return
        shared = {weight.digest for weight in self._old.weights}.intersection(
            weight.digest for weight in self._new.weights
        )
        old, new = (_unique(side, shared - {None}) for side in (self._old, self._new))
        self._match(
            ((at, content) for content, at in old.items() if content in new and at not in self.targets),
            ((at, content) for content, at in new.items() if content in old and at not in self._taken),
        )

    def by_rest_of_name(self, lost: str, gained: str) -> None:
        self._match_all(lambda weight: gained + weight.name, lambda weight: lost + weight.name)

    def by_place(self, old: list[Layer], new: list[Layer]) -> None:
        """Pairs the remaining weights by their layers' position in the graph, between layers already paired."""
        by_kernel = {layer.main.at: layer for layer in new if layer.main.at in self._taken}
        landmarks = {}
        for layer in old:
            if (partner := by_kernel.get(self.targets.get(layer.main.at, -1))) is not None:
                landmarks[layer] = partner
                self._within(layer, partner)
        old_runs = _runs(old, landmarks)
        for key, run in _runs(new, {layer: layer for layer in landmarks.values()}).items():
            for before, after in layers.line_up(old_runs.get(key, []), run):
                self._within(before, after)

    def by(self, key: _Key) -> None:
        self._match_all(key, key)

    def by_quantized_shape(self) -> None:
        """Pairs the remaining kernels by shape, since a quantizer renames and reorders them but keeps their shapes."""
        self._match_all(
            lambda weight: (weight.shape, dtypes.is_float(weight.dtype)) if len(weight.shape) > 1 else "old vector",
            lambda weight: (weight.shape, not dtypes.is_float(weight.dtype)) if len(weight.shape) > 1 else "new vector",
        )

    def _within(self, old: Layer, new: Layer) -> None:
        for key in (_SLOT_AND_SHAPE, _SLOT if old.kind == new.kind else _SHAPE):
            if not (free := [weight for weight in old.members if weight.at not in self.targets]):
                return
            for source, target in layers.match(
                free, [member for member in new.members if member.at not in self._taken], key
            ):
                self._link(source.at, target.at)

    def _match_all(self, old_key: _Key, new_key: _Key) -> None:
        old = ((at, old_key(weight)) for at, weight in enumerate(self._old.weights) if at not in self.targets)
        new = ((at, new_key(weight)) for at, weight in enumerate(self._new.weights) if at not in self._taken)
        if not self.is_done:
            self._match(old, new)

    def _match(self, old: Iterable[tuple[int, Hashable]], new: Iterable[tuple[int, Hashable]]) -> None:
        """Pairs unpaired weights that have equal keys. Each side is given as indices with their keys."""
        for (source, _), (target, _) in layers.match(old, new, itemgetter(1)):
            self._link(source, target)

    def _link(self, source: int, target: int) -> None:
        self.targets[source] = target
        self._taken.add(target)


def _runs(sequence: list[Layer], landmarks: Mapping[Layer, Layer]) -> Mapping[Hashable, list[Layer]]:
    """Groups the layers that have no partner yet by the nearest layer before them that has one and has a kernel."""
    runs: dict[Hashable, list[Layer]] = {}
    last: dict[bool, Layer] = {}
    for layer in sequence:
        placed = layer.op is not None
        if layer not in landmarks:
            runs.setdefault((placed, last.get(placed)), []).append(layer)
        elif len(layer.shape) > 1:
            last[placed] = landmarks[layer]
    return runs
