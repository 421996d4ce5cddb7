"""Pairs the layers of two versions by their kernels, whatever the layout, the precision and the folded scales."""

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np

from modelgate.analysis.function.rearranging import MOST_COLOURS
from modelgate.analysis.function.version import LANES, Version
from modelgate.analysis.weights.values import Array
from modelgate.core.errors import UndecodableError
from modelgate.core.flow import Stored
from modelgate.core.model import Weight

# A kernel is told by this many of its output and input channels. Of a last layer, all outputs are taken.
_CORNER, _MOST_CLASSES, _LARGEST_WINDOW = 16, 2048, 1024
# Converters keep the layers nearly in order, so a partner is looked for near the last one that was found.
_NEAR = [0, *itertools.chain.from_iterable((step, -step) for step in range(1, 13))]
# If this many layers have no partner before any has one, the model was trained again.
_MOST_MISSES = 24
_FITTING_ROUNDS = 6
_LEAST_TOLERANCE, _MOST_TOLERANCE = 2e-3, 0.35


class Link(NamedTuple):
    """A layer of the old version, a layer of the new one, and how the new kernel follows from the old."""

    old: int
    new: int
    # `scaled` is by one factor, `rescaled` by one for each output channel, and `balanced` by one for each input too.
    kind: Literal["same", "scaled", "rescaled", "balanced"] = "same"
    factor: float = 1.0
    # The factor of each of the first output channels, where they were measured.
    ratios: Array | None = None
    # For each new input channel, the old one that it is, where they are in another order.
    colours: tuple[int, ...] = ()
    # What else happened to it, which no converter does.
    mishap: Literal["transposed", "turned", "flipped", "reordered"] | None = None

    @property
    def is_plain(self) -> bool:
        return self.kind == "same" and not self.colours and not self.mishap


class _Corner(NamedTuple):
    values: Array
    # The share of its norm by which rounding may have moved it.
    rounding: float
    # Whether its rows are output channels. If not, only equal values tell anything.
    is_oriented: bool


def link(old: Version, new: Version, rounded: Mapping[Weight, Weight]) -> list[Link]:
    """Returns the layers of the new version whose kernels are the old one's, in order.

    `rounded` has, by a new weight, the old one that it is already known to equal but for rounding.
    """
    links = list(_by_key(_digests(old), _digests(new)))
    links += _by_rounding(old, new, *unlinked(old, new, links), rounded)
    links += _by_values(old, new, *unlinked(old, new, links), has_links=bool(links))
    return sorted(links, key=lambda own: own.new)


def unlinked(old: Version, new: Version, links: list[Link]) -> tuple[list[int], list[int]]:
    """Returns the layers of the old version, and those of the new one, that have no partner."""
    taken_old, taken_new = {own.old for own in links}, {own.new for own in links}
    return [at for at in old.layers if at not in taken_old], [at for at in new.layers if at not in taken_new]


def _digests(version: Version) -> Iterator[tuple[int, Hashable]]:
    return ((at, (version.nodes[at].kind, digest)) for at in version.layers if (digest := version.digest(at)))


def _by_key(old: Iterator[tuple[int, Hashable]], new: Iterator[tuple[int, Hashable]]) -> Iterator[Link]:
    """Pairs layers with equal keys in order. Further uses of a shared kernel are paired with its last old use."""
    waiting: dict[Hashable, list[int]] = {}
    for at, key in reversed(list(old)):
        waiting.setdefault(key, []).append(at)
    for at, key in new:
        if uses := waiting.get(key):
            yield Link(uses.pop() if uses[1:] else uses[0], at)


def _by_rounding(
    old: Version, new: Version, before: list[int], after: list[int], rounded: Mapping[Weight, Weight]
) -> Iterator[Link]:
    old_keys = ((at, own) for at in before if (own := old.stored.get(at)))
    new_keys = (
        (at, own._replace(weight=rounded[own.weight]))
        for at in after
        if (own := new.stored.get(at)) and own.weight in rounded
    )
    return _by_key(old_keys, new_keys)


def _by_values(old: Version, new: Version, before: list[int], after: list[int], has_links: bool) -> Iterator[Link]:
    groups: dict[Hashable, list[int]] = {}
    for at in before:
        if stored := old.stored.get(at):
            groups.setdefault(_form(stored), []).append(at)
    positions, misses = dict.fromkeys(groups, 0), 0
    last_layers = _last_layers(new) if groups and after else set()
    corners: dict[tuple[int, int], _Corner | None] = {}
    for at in after:
        stored = new.stored.get(at)
        if not stored or (form := _form(stored)) not in groups:
            continue
        rows = _MOST_CLASSES if at in last_layers else _CORNER
        group, position, found = groups[form], positions[form], None
        own = _corner(new, at, rows)
        for index in (position + step for step in _NEAR if own and 0 <= position + step < len(group)):
            if (group[index], rows) not in corners:
                corners[group[index], rows] = _corner(old, group[index], rows)
            other = corners[group[index], rows]
            if own and other and (found := _relation(Link(group[index], at), other, own, rows > _CORNER)):
                position = index
                break
        positions[form] = min(position + 1, len(group) - 1)
        has_links, misses = has_links or bool(found), misses + (not found)
        if found:
            yield found
        elif not has_links and misses >= _MOST_MISSES:
            return


def _form(stored: Stored) -> Hashable:
    return stored.shape if stored.is_oriented else (None, *stored.shape)


def _last_layers(version: Version) -> set[int]:
    """Returns the layers whose results no other layer reads."""
    feeds_layer = [False] * len(version.nodes)
    for at in range(len(version.nodes) - 1, -1, -1):
        node = version.nodes[at]
        if feeds_layer[at] or node.kind in ("layer", "block"):
            for source in node.inputs:
                feeds_layer[source] = True
    return {at for at in version.layers if not feeds_layer[at]}


def _corner(version: Version, at: int, rows: int) -> _Corner | None:
    stored = version.stored[at]
    if 0 in stored.shape or not stored.shape:
        return None
    is_oriented = stored.is_oriented
    if not is_oriented:
        stored = stored._replace(shape=(math.prod(stored.shape[:-1]), stored.shape[-1], 1))
    try:
        values = version.corner(stored, (rows, _CORNER, _LARGEST_WINDOW))
        norm = _norm(values)
        if not 0 < norm < math.inf:
            return None
        return _Corner(values, version.real(stored).rounding(norm, values.size) / norm, is_oriented)
    except UndecodableError:
        return None


def _relation(pair: Link, old: _Corner, new: _Corner, is_last: bool) -> Link | None:
    tolerance = min(1.5 * (old.rounding + new.rounding) + _LEAST_TOLERANCE, _MOST_TOLERANCE)
    if not new.is_oriented:
        return pair if _norm(new.values - old.values) <= tolerance * _norm(new.values) else None
    for candidate, values in _arrangements(pair, old.values, new.values, is_last):
        if found := _scaling(candidate, values, new.values, tolerance):
            return found
    return pair._replace(kind="balanced") if _is_balanced(old.values, new.values, tolerance) else None


def _is_balanced(old: Array, new: Array, tolerance: float) -> bool:
    """Says whether a factor for each output channel and one for each input channel turn the old values into the new."""
    if old.size < 4 * (len(old) + old.shape[1]):
        return False
    # Least squares for the rows' factors and for the columns', in turns.
    products, squares = (old * new).sum(2), np.square(old).sum(2)
    columns = np.sign(products[np.abs(products).sum(1).argmax()])
    for _ in range(_FITTING_ROUNDS):
        rows = products @ columns / (squares @ np.square(columns) + 1e-30)
        columns = rows @ products / (np.square(rows) @ squares + 1e-30)
    return _norm(new - old * np.outer(rows, columns)[:, :, None]) <= tolerance * _norm(new)


def _arrangements(pair: Link, old: Array, new: Array, is_last: bool) -> Iterator[tuple[Link, Array]]:
    """Yields the old values as they are, and then in each order that a bad export is known to leave them in."""
    yield pair, old
    outputs, inputs, window = old.shape
    if 1 < inputs <= MOST_COLOURS:
        for order in list(itertools.permutations(range(inputs)))[1:]:
            yield pair._replace(colours=order), old[:, list(order)]
    if outputs == inputs > 1:
        yield pair._replace(mishap="transposed"), old.transpose(1, 0, 2)
    if window > 1:
        yield pair._replace(mishap="flipped"), old[:, :, ::-1]
    if (side := math.isqrt(window)) > 1 and side * side == window:
        turned = old.reshape(outputs, inputs, side, side).swapaxes(2, 3)
        yield pair._replace(mishap="turned"), turned.reshape(old.shape)
    if is_last and outputs > 1 and inputs * window >= MOST_COLOURS:
        before, after = (values.reshape(outputs, -1) for values in (old, new))
        nearest = (2 * after @ before.T - np.square(before).sum(1)).argmax(1)
        if len(set(nearest.tolist())) == outputs:
            yield pair._replace(mishap="reordered"), old[nearest]


def _scaling(pair: Link, old: Array, new: Array, tolerance: float) -> Link | None:
    """Returns the link with the factors that turn the old values into the new, or None if none do."""
    before, after = old.reshape(len(old), -1), new.reshape(len(new), -1)
    products, squares = (before * after).sum(1), np.square(before).sum(1)
    factor, allowed = float(products.sum() / squares.sum()), tolerance * _norm(after)
    ratios = np.divide(products, squares, out=np.full(len(squares), factor), where=squares > 0)
    if _norm(after - ratios[:, None] * before) > allowed:
        return None
    # So few values fit a factor by chance.
    is_telling = before.shape[1] >= MOST_COLOURS and before.size >= 2 * MOST_COLOURS
    pair = pair._replace(ratios=np.resize(ratios[:LANES], LANES))
    if _norm(after - factor * before) > allowed:
        return pair._replace(kind="rescaled") if is_telling else None
    if abs(factor - 1) <= max(tolerance / 3, 5e-3):
        return pair
    return pair._replace(kind="scaled", factor=factor) if before.size >= MOST_COLOURS else None


def _norm(values: Array) -> float:
    return math.sqrt(float(np.square(values).sum()))
