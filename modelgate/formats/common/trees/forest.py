"""Trees as flat arrays, and the figures and the weights that follow from them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.core.model import Values, Weight
from modelgate.core.tabular import Trees
from modelgate.formats.common.parsing import bytes_in_memory

Array: TypeAlias = npt.NDArray[Any]
_MOST_RANKED = 50
# A converter may let several splits lead to one node, which is then visited at several depths.
_MOST_VISITS_OF_SHARED = 256


class Forest(NamedTuple):
    """The trees of one ensemble. Each array has an item for each split, except `leaf_values`."""

    trees: int
    leaves: int
    depth: int
    # The index of the feature that a split tests; negative if that is not known.
    features: Array
    thresholds: Array
    leaf_values: Array
    # How much each split lowered the training loss, where the file says.
    gains: Array | None = None

    def weights(self, prefix: str = "", kind: Literal["constant", "variable"] = "variable") -> list[Weight]:
        arrays = {"thresholds": self.thresholds, "leaf_values": self.leaf_values}
        return [weight(prefix + name, values.reshape(-1), kind) for name, values in arrays.items() if values.size]


class Reached(NamedTuple):
    """The indices of the splits and of the leaves that the roots lead to. Pruning leaves others behind."""

    splits: Array
    leaves: Array
    depth: int


def weight(name: str, values: Array, kind: Literal["constant", "variable"] = "variable") -> Weight:
    stored = Values(bytes_in_memory(values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes))
    return Weight(name, kind, values.dtype.name, values.shape, values.size, values.nbytes, stored)


def walk(path: str, roots: Array, is_split: Array, left: Array, right: Array, *, may_share: bool = False) -> Reached:
    """Follows all trees from their roots, a level at a time. A negative child is a leaf that is no node of its own.

    With `may_share`, a node can have several parents. Raises ReadError if the nodes do not form trees.
    """
    require_same_length(path, is_split, left, right)
    is_reached, level, depth = np.zeros(len(is_split), bool), roots, 0
    visits_left = len(is_split) * (_MOST_VISITS_OF_SHARED if may_share else 1)
    while len(level := level[level >= 0]):
        visits_left -= len(level)
        if visits_left < 0 or level.max() >= len(is_split):
            raise ReadError(path, "damaged: the nodes of a tree lead in a circle, or to a node that it does not have")
        is_reached[level] = True
        splits = level[is_split[level]]
        depth += bool(len(splits))
        limits.require_within(path, "levels in one tree", depth, limits.TREE_DEPTH)
        level = np.concatenate((left[splits], right[splits]))
        if may_share:
            level = np.unique(level)
    return Reached(np.flatnonzero(is_reached & is_split), np.flatnonzero(is_reached & ~is_split), depth)


def walk_in_rows(path: str, sizes: Array, is_split: Array, left: Array, right: Array) -> Reached:
    """Follows trees that are stored one after another, each with its root first and its nodes numbered from 0."""
    require_sizes(path, sizes, len(is_split), least=1)
    require_same_length(path, is_split, left, right)
    roots = starts(sizes)
    offsets, room = np.repeat(roots, sizes), np.repeat(sizes, sizes)
    if (is_split & ((left <= 0) | (right <= 0) | (left >= room) | (right >= room))).any():
        raise ReadError(path, "damaged: a split leads to a node that its tree does not have")
    return walk(path, roots, is_split, left + offsets, right + offsets)


def walk_by_ids(path: str, trees: Array, nodes: Array, is_split: Array, left: Array, right: Array) -> Reached:
    """Follows trees whose nodes come in any order, each with the id of its tree and its own."""
    require_same_length(path, trees, nodes, is_split, left, right)
    if not len(nodes):
        return Reached(nodes, nodes, 0)
    keys = _keys(trees, nodes)
    order = np.argsort(keys)
    ranked, has_parent, children = keys[order], np.zeros(len(keys), bool), []
    for side in (left, right):
        wanted = _keys(trees, side)
        found = order[np.minimum(np.searchsorted(ranked, wanted), len(keys) - 1)]
        if (is_split & (keys[found] != wanted)).any():
            raise ReadError(path, "damaged: a split leads to a node that its tree does not have")
        has_parent[found[is_split]] = True
        children.append(found)
    return walk(path, np.flatnonzero(~has_parent), is_split, children[0], children[1], may_share=True)


def _keys(trees: Array, nodes: Array) -> Array:
    return np.asarray((trees.astype(np.int64) << 32) + nodes.astype(np.int64))


def starts(sizes: Array) -> Array:
    """Returns where each of several rows starts, if they lie one after another."""
    return np.cumsum(sizes, dtype=np.int64) - sizes


def require_sizes(path: str, sizes: Array, total: int, least: int = 0) -> None:
    if (len(sizes) and not least <= sizes.min() <= sizes.max() <= total) or sizes.sum() != total:
        raise ReadError(path, f"damaged: the sizes of its trees do not add up to the {total:,} nodes that it lists")


def require_same_length(path: str, *arrays: Array) -> None:
    if len(lengths := sorted({len(array) for array in arrays})) > 1:
        cause = f"the lists of its trees' nodes differ in length ({lengths[0]:,} and {lengths[-1]:,})"
        raise ReadError(path, f"damaged: {cause}")


def require_features(path: str, forest: Forest, count: int) -> None:
    if len(forest.features) and not 0 <= forest.features.min() <= forest.features.max() < count:
        raise ReadError(path, f"damaged: a split tests a feature other than the {count:,} that it has")


def summary(forests: Sequence[tuple[Forest, Callable[[int], str]]]) -> Trees | None:
    """Adds up ensembles, each given with a function that names its features. Returns None if there are none."""
    if not forests:
        return None
    by_gain = all(forest.gains is not None for forest, _ in forests)
    totals: dict[str, float] = {}
    for forest, label in forests:
        for index, amount in _usage(forest, by_gain):
            totals[label(index)] = totals.get(label(index), 0) + amount
    whole = sum(totals.values())
    return Trees(
        count=sum(forest.trees for forest, _ in forests),
        nodes=sum(len(forest.thresholds) + forest.leaves for forest, _ in forests),
        depth=max(forest.depth for forest, _ in forests),
        importance={name: round(amount / whole, 4) for name, amount in Counter(totals).most_common(_MOST_RANKED)},
        importance_by="gain" if by_gain else "splits",
    )


def _usage(forest: Forest, by_gain: bool) -> list[tuple[int, float]]:
    """Returns each feature that is split on, with the sum of its gains or the number of its splits."""
    amounts = forest.gains if by_gain and forest.gains is not None else np.ones(len(forest.features))
    # The bound keeps out NaN, and what would overflow a sum.
    counts = (forest.features >= 0) & (amounts > 0) & (amounts <= np.finfo(np.float32).max)
    features = forest.features[counts].astype(np.int64)
    if len(features) and features.max() > limits.TENSORS:
        indices, features = np.unique(features, return_inverse=True)
    else:
        indices = np.arange(features.max() + 1 if len(features) else 0)
    sums = np.bincount(features, amounts[counts])
    used = np.flatnonzero(sums)
    return list(zip(indices[used].tolist(), sums[used].tolist(), strict=True))
