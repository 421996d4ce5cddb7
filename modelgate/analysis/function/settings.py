"""Compares the settings of paired layers, and of the operators between them: strides, paddings and epsilons."""

from collections.abc import Iterator, Sequence

from modelgate.analysis.function import guards, wording
from modelgate.analysis.function.change import Change
from modelgate.analysis.function.matching import Matcher
from modelgate.analysis.function.version import Version
from modelgate.core.flow import INDICES, Node

_PORTABLE = ("max_pool", "average_pool", "resize", "pad")
# Converters rewrite these freely, so they are compared only between graphs of the very same operators.
_VERBATIM = ("other", "transpose")
# A guard against division by zero is a constant up to this size. Below the other, float16 cannot tell two apart.
_LARGEST_GUARD, _LEAST_TELLING_GUARD = 1.1e-2, 2e-6


class Settings:
    """Compares each operator once, on the way to the first layer that depends on it."""

    def __init__(self, matcher: Matcher, are_twins: bool, resized: bool) -> None:
        self._matcher, self._are_twins, self._resized = matcher, are_twins, resized
        self._seen: tuple[set[int], set[int]] = set(), set()
        self._shared = set(matcher.old_keys).intersection(matcher.new_keys)

    def of_node(self, old: Node, new: Node) -> Iterator[Change]:
        """Yields the settings that two operators both state, and that differ."""
        if old.settings == new.settings or (new.kind == "block" and not self._are_twins):
            return
        before, after = dict(old.settings), dict(new.settings)
        follows_sizes = ("amount",) * self._resized + ("padding",) * (before.get("_sizes") != after.get("_sizes"))
        names = [name for name in after if not name.startswith("_") and name not in follows_sizes]
        if changed := [
            f"{name} {before[name]} -> {after[name]}" for name in names if before.get(name, after[name]) != after[name]
        ]:
            yield Change(new.name, f"{wording.operator(new)} changed: {'; '.join(changed)}")

    def before(self, old: int, new: int) -> Iterator[Change]:
        """Yields the changed settings of the operators on the way to two nodes."""
        matcher = self._matcher
        sides = (matcher.old, matcher.old_keys, old), (matcher.new, matcher.new_keys, new)
        was, now = (self._unseen(*side, seen) for side, seen in zip(sides, self._seen, strict=True))
        for kind in _PORTABLE + _VERBATIM * self._are_twins:
            before = [node for at in was if (node := matcher.old.nodes[at]).kind == kind]
            after = [node for at in now if (node := matcher.new.nodes[at]).kind == kind]
            if len(before) == len(after):
                for pair in _unmatched(before, after):
                    yield from self.of_node(*pair)
        yield from _epsilons(matcher.old, was, matcher.new, now)

    def _unseen(self, version: Version, keys: Sequence[int], start: int, seen: set[int]) -> list[int]:
        found, pending = [], [start]
        while pending:
            at = pending.pop()
            node = version.nodes[at]
            if at not in seen and keys[at] not in self._shared and node.stage > INDICES:
                seen.add(at)
                if node.kind not in ("layer", "block"):
                    found.append(at)
                    pending += node.inputs
        return sorted(found)


def _unmatched(old: list[Node], new: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Pairs, in order, the operators of one type that have no equal on the other side."""
    left: dict[object, list[Node]] = {}
    for node in old:
        left.setdefault(_identity(node), []).append(node)
    changed = []
    for node in new:
        if equals := left.get(_identity(node)):
            equals.pop()
        else:
            changed.append(node)
    kept = {id(node) for nodes in left.values() for node in nodes}
    pairs = zip((node for node in old if id(node) in kept), changed, strict=True)
    return (pair for pair in pairs if pair[0].kind != "other" or pair[0].op == pair[1].op)


def _identity(node: Node) -> object:
    return node.op if node.kind == "other" else "", node.settings


def _epsilons(old: Version, was: Sequence[int], new: Version, now: Sequence[int]) -> Iterator[Change]:
    before, after = sorted(_guards(old, was)), sorted(_guards(new, now))
    if len(before) != len(after):
        return
    for (old_value, _), (new_value, at) in zip(before, after, strict=True):
        low, high = sorted((old_value, new_value))
        if high > _LEAST_TELLING_GUARD and high > 1.5 * low:
            name = wording.operator(new.nodes[at])
            yield Change(new.nodes[at].name, f"{name} changed: epsilon {old_value:.3g} -> {new_value:.3g}")


def _guards(version: Version, nodes: Sequence[int]) -> Iterator[tuple[float, int]]:
    """Yields the epsilon and the index of each node that keeps a divisor from being zero."""
    for at in nodes:
        node = version.nodes[at]
        if node.kind in ("standardize", "rms") and node.numbers:
            yield node.numbers[0], at
        values = (value for guard in guards.of_divisor(version.nodes, node) for value in version.numbers(guard))
        yield from ((value, at) for value in values if 0 <= value <= _LARGEST_GUARD)
