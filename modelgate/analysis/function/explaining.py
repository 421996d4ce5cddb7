"""Finds the operators that make two nodes differ, and names them."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from modelgate.analysis.function import probing, wording
from modelgate.analysis.function.kernels import Link
from modelgate.analysis.function.matching import Matcher
from modelgate.analysis.function.probing import Probe
from modelgate.analysis.function.rearranging import MOST_COLOURS
from modelgate.analysis.function.version import Version
from modelgate.analysis.graph import wiring
from modelgate.analysis.weights.values import Array
from modelgate.core import display
from modelgate.core.flow import INDICES, INPUTS, PASSING, Node

_SOURCES = ("layer", "block", "input", "carried")
# How far back from the two nodes the cause is looked for.
_MOST_NODES = 300
_LINKING_WORDS = {"mul": "by", "div": "by", "add": "of", "sub": "of", "pow": "of"}


class Explanation(NamedTuple):
    text: str
    # The nodes of the new version that differ from all of the old one's.
    nodes: Sequence[int]
    # Whether the text already says where it is.
    has_place: bool = False


class _Operator(NamedTuple):
    # Equal for operators that compute the same, in any format.
    meaning: Hashable
    text: str


def explain(matcher: Matcher, old: int, new: int, links: Mapping[int, Link]) -> Explanation | None:
    """Returns what differs on the way to two nodes, or None if that is only in what is not worked out, or learned."""
    before, after = _differing(matcher, old, new)
    whole = _upstream(matcher.old, old, set()), _upstream(matcher.new, new, set())
    if len(before) == len(after) and matcher.old.nodes[old].stage == matcher.new.nodes[new].stage == INPUTS:
        # A step that undoes an earlier one, as a second swap of colours does, makes both agree on the way.
        before, after = whole
    sides = (matcher.old, before), (matcher.new, after)
    if _unknowns(*sides[0]) != _unknowns(*sides[1]):
        return None
    probes = matcher.probes(probing.Mode())
    was, now = (list(_operators(version, nodes, probe)) for (version, nodes), probe in zip(sides, probes, strict=True))
    gone, added = _without(was, now), _without(now, was)
    if scaled := [at for at in after if at in matcher.factors]:
        return Explanation(_factor(matcher, links[scaled[0]]), after, has_place=True)
    text = _exchange(gone, added) or _rewiring(matcher, before, after, links)
    return Explanation(text, after) if text else None


def unknown_operators(matcher: Matcher, old: int, new: int) -> str:
    """Names the operators on the way to two nodes that are not worked out, and that only one version has."""
    was, now = list(_marked(matcher.old, old)), list(_marked(matcher.new, new))
    return _exchange(_without(was, now), _without(now, was))


def _marked(version: Version, start: int) -> Iterator[_Operator]:
    for node in map(version.nodes.__getitem__, _upstream(version, start, set())):
        if mark := probing.mark_of(node):
            yield _Operator(mark, display.shorten(node.op))


def _exchange(gone: Sequence[str], added: Sequence[str]) -> str:
    if gone and added:
        return f"{display.listing(gone, 4)} became {display.listing(added, 4)}"
    names = gone or added
    return f"{display.listing(names, 4)} {'are' if names[1:] else 'is'} {'gone' if gone else 'new'}" if names else ""


def _factor(matcher: Matcher, link: Link) -> str:
    factor, layer = matcher.factors[link.new], wording.operator(matcher.new.nodes[link.new])
    is_in_kernel = link.kind == "scaled" and math.isclose(factor, link.factor, rel_tol=0.05)
    what = "the kernel" if is_in_kernel else "the input or the kernel"
    return f"{what} of {layer} is multiplied by {wording.number(factor)}"


def _upstream(version: Version, start: int, stops: set[int]) -> list[int]:
    """Returns the nodes between a node and the layers before it, nearest first, without constants and `stops`."""
    nodes = version.nodes

    def onward(at: int) -> Iterator[int]:
        sources = () if nodes[at].kind in _SOURCES else nodes[at].inputs
        return (source for source in sources if source not in stops and _is_data(nodes[source]))

    return list(itertools.islice(wiring.reach([] if start in stops else [start], onward), _MOST_NODES))


def _is_data(node: Node) -> bool:
    return node.stage > INDICES or node.kind == "input"


def _differing(matcher: Matcher, old: int, new: int) -> tuple[list[int], list[int]]:
    """Returns the nodes on each side from where the two versions last agree."""
    before, after = _upstream(matcher.old, old, set()), _upstream(matcher.new, new, set())
    agreed: tuple[set[int], set[int]] = set(), set()
    values = matcher.values(old, new)
    for mode in matcher.modes(values[0].marks | values[1].marks):
        probes = matcher.probes(mode)
        grids = [_grids(probe, nodes) for probe, nodes in zip(probes, (before, after), strict=True)]
        if all(grids):
            for pair in _close_pairs(grids[0], grids[1], matcher.tolerance):
                if pair != (old, new) and probes[0][pair[0]].operators == probes[1][pair[1]].operators:
                    agreed[0].add(pair[0])
                    agreed[1].add(pair[1])
    return _upstream(matcher.old, old, agreed[0]), _upstream(matcher.new, new, agreed[1])


def _grids(probe: Probe, nodes: Sequence[int]) -> dict[int, Array]:
    grids = ((at, probe[at].grid) for at in nodes)
    return {at: probing.full(grid) for at, grid in grids if grid is not None and not probing.is_blank(grid)}


def _close_pairs(old: Mapping[int, Array], new: Mapping[int, Array], tolerance: float) -> Iterator[tuple[int, int]]:
    """Yields the old and the new nodes whose grids agree. One product rules out nearly all pairs."""
    was, now = (np.array([grid.ravel() for grid in own.values()]) for own in (old, new))
    with np.errstate(all="ignore"):
        sizes = np.square(was).sum(1)[:, None] + np.square(now).sum(1)
        rows, columns = np.nonzero(sizes - 2 * was @ now.T <= sizes * tolerance**2)
    before, after = list(old), list(new)
    pairs = ((before[row], after[column]) for row, column in zip(rows, columns, strict=True))
    return (pair for pair in pairs if probing.is_close(old[pair[0]], new[pair[1]], tolerance))


def _unknowns(version: Version, nodes: Sequence[int]) -> Counter[Hashable]:
    """Counts the operators that are not worked out, each with the settings that no formula knows."""
    listed = (version.nodes[at] for at in nodes)
    return Counter(
        (mark, node.settings if node.kind == "other" else ()) for node in listed if (mark := probing.mark_of(node))
    )


def _operators(version: Version, nodes: Sequence[int], probe: Probe) -> Iterator[_Operator]:
    """Yields the operators that some nodes come from, first to last."""
    own = (at for at in sorted(nodes) if version.nodes[at].kind not in (*_SOURCES, *PASSING))
    for (label, _), group in itertools.groupby(own, lambda at: (version.nodes[at].op, version.nodes[at].name)):
        steps = [(version.nodes[at], _constants(version, at, probe)) for at in group]
        meaning = tuple((node.kind, _extent(node), *(f"{value:.3g}" for value in values)) for node, values in steps)
        yield _Operator(meaning, _text(display.shorten(label), steps))


def _extent(node: Node) -> Hashable:
    return node.numbers if node.kind in ("channels", "part") else node.size if "softmax" in node.kind else None


def _constants(version: Version, at: int, probe: Probe) -> tuple[float, ...]:
    """Returns the values of a node's constant operand, unless that is a learned vector."""
    node = version.nodes[at]
    for source in node.inputs:
        if version.nodes[source].stage <= INDICES and (grid := probe[source].grid) is not None:
            values = tuple(grid.ravel().tolist())
            period = next((size for size in range(1, MOST_COLOURS + 1) if values[size:] == values[:-size]), 0)
            if len(values) == 1 or node.stage == INPUTS:
                return values[: period or MOST_COLOURS]
    return ()


def _text(label: str, steps: Sequence[tuple[Node, tuple[float, ...]]]) -> str:
    node, values = steps[0]
    if node.kind == "channels" and len(node.numbers) == node.size:
        order = ", ".join(f"{index:.0f}" for index in node.numbers)
        return f"{label} of the channels to {order}" + " (RGB to BGR)" * (order == "2, 1, 0")
    if node.kind == "part":
        return f"{label} from {node.numbers[0]:.0%}"
    if "softmax" in node.kind and node.size:
        return f"{label} over {node.size:,}"
    if len(steps) == 1 and node.kind in _LINKING_WORDS and (values or label.lower().startswith(node.kind)):
        return f"{label} {_LINKING_WORDS[node.kind]} {wording.numbers(values)}" if values else label
    if len(steps) == 1 and node.kind == "min" and values:
        return f"the upper bound {wording.numbers(values)} of {label}"
    if len(steps) == 1 and node.kind == "add":
        return f"the bias of {label}"
    if len(steps) == 1 and node.kind == "sigmoid" and "sigmoid" not in label.lower():
        return f"the sigmoid ({label})"
    numbers = [value for _, own in steps for value in own if abs(value) < probing.HUGE]
    is_named = "relu" in label.lower() and "leaky" not in label.lower()
    return f"{label} ({wording.numbers(numbers)})" if numbers and not is_named else label


def _without(own: Sequence[_Operator], others: Sequence[_Operator]) -> list[str]:
    left = Counter(operator.meaning for operator in others)
    found = []
    for operator in own:
        left[operator.meaning] -= 1
        if left[operator.meaning] < 0:
            found.append(operator.text)
    return found


def _rewiring(matcher: Matcher, before: Sequence[int], after: Sequence[int], links: Mapping[int, Link]) -> str:
    """Describes a difference between the same operators: they read other layers, or in another order."""
    old, new = matcher.old.nodes, matcher.new.nodes
    lost = [wording.operator(old[at]) for at in before if old[at].kind in _SOURCES]
    gained = [wording.operator(new[at]) for at in after if new[at].kind in _SOURCES]
    # A kernel with a folded scale gives other numbers, and is still the same source.
    if any(at in links and links[at].old in before for at in after):
        return ""
    if lost and gained:
        return f"it reads {display.listing(gained)} in place of {display.listing(lost)}"
    for at in after:
        sources = new[at].inputs
        is_ordered = new[at].kind in ("concat", "sub", "div") and sum(_is_data(new[own]) for own in sources) > 1
        if is_ordered and not {*sources} & {*after}:
            return f"{wording.operator(new[at])} takes its inputs in another order"
    return ""
