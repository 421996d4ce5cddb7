"""Weights grouped into layers, and two runs of layers lined up."""

import re
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from modelgate.analysis.compare.snapshot import Snapshot, StoredWeight
from modelgate.analysis.graph import scopes

T = TypeVar("T")
_NUMBER = re.compile(r"_?\d+")
# Alignment takes quadratic time, so longer sequences of layers are matched by name and shape alone.
_MOST_CELLS = 250_000


class LayerWeight(NamedTuple):
    # The weight's index in the snapshot.
    at: int
    # The operator's input number, or the variable's own name.
    slot: int | str | None
    weight: StoredWeight


class Layer:
    """The constants of one operator, or the variables of one scope."""

    __slots__ = ("kind", "main", "members", "name", "op", "shape")

    def __init__(self, name: str, op: str | None, first: LayerWeight) -> None:
        self.name, self.op = name, op
        # The layer's kind, without any number in its name.
        self.kind = op or sys.intern(_NUMBER.sub("", name))
        # `main` is its kernel, if it has one.
        self.members, self.main, self.shape = [first], first, first.weight.shape

    def add(self, member: LayerWeight) -> None:
        self.members.append(member)
        self.main = max(self.main, member, key=lambda weight: (len(weight.weight.shape) > 1, weight.weight.bytes))
        self.shape = self.main.weight.shape

    @property
    def outline(self) -> object:
        return self.kind, [weight.slot for weight in self.members]


def group(snapshot: Snapshot) -> list[Layer]:
    layers: list[Layer] = []
    by_scope: dict[str, Layer] = {}
    previous: StoredWeight | None = None
    for index, weight in enumerate(snapshot.weights):
        if weight.op is None:
            path = scopes.path(weight.name, snapshot.traits)
            scope, slot = ("/" if "/" in weight.name else ".").join(path[:-1]) or weight.name, sys.intern(path[-1])
            if scope in by_scope:
                by_scope[scope].add(LayerWeight(index, slot, weight))
            else:
                by_scope[scope] = Layer(scope, None, LayerWeight(index, slot, weight))
                layers.append(by_scope[scope])
        elif _continues(previous, weight):
            layers[-1].add(LayerWeight(index, weight.slot, weight))
        else:
            layers.append(Layer(weight.op_name or "", weight.op, LayerWeight(index, weight.slot, weight)))
        previous = weight
    return layers


def _continues(previous: StoredWeight | None, weight: StoredWeight) -> bool:
    if previous is None or (previous.op, previous.op_name) != (weight.op, weight.op_name):
        return False
    # ONNX operators need no names, so only the inputs' order may tell two of them apart.
    return bool(weight.op_name) or (previous.slot or 0) < (weight.slot or 0)


def line_up(old: Sequence[Layer], new: Sequence[Layer]) -> Iterator[tuple[Layer, Layer]]:
    if len(old) == len(new) and all(one.outline == other.outline for one, other in zip(old, new, strict=True)):
        yield from zip(old, new, strict=True)
    elif len(old) * len(new) <= _MOST_CELLS:
        yield from _best_alignment(old, new)
    else:
        named = dict(match(old, new, lambda layer: (layer.name, layer.kind, layer.shape)))
        yield from named.items()
        taken = set(named.values())
        rest = [layer for layer in old if layer not in named], [layer for layer in new if layer not in taken]
        yield from match(*rest, lambda layer: (layer.kind, layer.shape))


def match(old: Iterable[T], new: Iterable[T], key: Callable[[T], Hashable]) -> Iterator[tuple[T, T]]:
    """Yields pairs of an old and a new item that have equal keys, matching repeated keys in order."""
    waiting: dict[Hashable, list[T]] = {}
    for item in reversed(list(old)):
        waiting.setdefault(key(item), []).append(item)
    if waiting:
        for item in new:
            if queue := waiting.get(key(item)):
                yield queue.pop(), item


def _likeness(old: Layer, new: Layer) -> int:
    """Scores how alike two layers are. The name only breaks ties, since an insertion shifts numbered names."""
    same_kind, same_shape = old.kind == new.kind, old.shape == new.shape
    if not same_kind:
        # Quantizing and fusing change the operator, and keep the kernel's shape.
        return 4 if same_shape and len(old.shape) > 1 else 0
    shared_sizes = any(a == b != 1 for a, b in zip(old.shape, new.shape, strict=False))
    return 6 + (8 if same_shape else 2 * shared_sizes) + (old.name == new.name)


def _best_alignment(old: Sequence[Layer], new: Sequence[Layer]) -> Iterator[tuple[Layer, Layer]]:
    """Yields the pairs of layers in the best alignment, by Needleman-Wunsch with free gaps."""
    best = [[0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in reversed(range(len(old))):
        row, below = best[i], best[i + 1]
        for j in reversed(range(len(new))):
            row[j] = max(below[j], row[j + 1], below[j + 1] + _likeness(old[i], new[j]))
    i = j = 0
    while i < len(old) and j < len(new):
        likeness = _likeness(old[i], new[j])
        if likeness and best[i][j] == best[i + 1][j + 1] + likeness:
            yield old[i], new[j]
            i, j = i + 1, j + 1
        elif best[i][j] == best[i + 1][j]:
            i += 1
        else:
            j += 1
