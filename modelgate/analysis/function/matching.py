"""Decides whether a node of the old version and a node of the new one compute the same."""

import itertools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from modelgate.analysis.function import probing
from modelgate.analysis.function.kernels import Link
from modelgate.analysis.function.probing import Mode, Probe, Seed, Value
from modelgate.analysis.function.version import Version
from modelgate.analysis.graph import wiring
from modelgate.analysis.weights.values import Array
from modelgate.core import dtypes
from modelgate.core.flow import CONSTANTS, LAYERS, PASSING

Verdict = Literal["same", "different", "unknown"]
# By the fewest bits that a weight or an activation has, the share by which rounding may move a stand-in.
_TOLERANCES = {32: 0.007, 16: 0.02, 0: 0.08}
# Factors that are measured on rounded kernels count as equal within this share.
_UNIFORM = 0.05


class Allowance(NamedTuple):
    """How a layer's input may differ, because its kernel or its bias makes up for it."""

    colours: tuple[int, ...] = ()
    any_scale: bool = False
    any_shift: bool = False
    any_channel_scales: bool = False


class Outcome(NamedTuple):
    verdict: Verdict
    # The factor that turns the old value into the new, where any is allowed.
    scale: float = 1.0


class Matcher:
    def __init__(
        self, old: Version, new: Version, links: Sequence[Link], inputs: Mapping[int, int], resized: bool
    ) -> None:
        """`inputs` has the old index of each of the new version's inputs. `resized` means that their sizes differ."""
        self.old, self.new, self._links, self._resized = old, new, links, resized
        # By layer of the new version, a factor in its result that nothing before it makes up for.
        self.factors: dict[int, float] = {}
        self._marks: dict[Hashable, int] = {}
        self._probes: dict[Mode, tuple[Probe, Probe]] = {}
        self._old_seeds = _input_seeds(old, {index: index for index in inputs.values()})
        self._new_seeds = _input_seeds(new, inputs)
        # Converters order the uses of a shared kernel as they like, so all of them give the same numbers.
        self._uses: dict[str | int, list[int]] = {}
        self._distinct_uses: dict[int, list[int]] = {}
        for at in old.layers:
            self._uses.setdefault(old.digest(at) or at, []).append(at)
        firsts = {at: uses[0] for uses in self._uses.values() for at in uses}
        linked = {firsts[link.old] for link in links}
        self._old_seeds |= {at: Seed(first) for at, first in firsts.items() if first in linked}
        self._new_seeds |= {link.new: Seed(firsts[link.old]) for link in links}
        self.old_keys, self.new_keys = self._keys({link.new for link in links if not link.is_plain})

    def _keys(self, changed: set[int]) -> tuple[list[int], list[int]]:
        """Numbers the nodes of both versions, so that those which are spelled the same way get the same number."""
        numbers: dict[Hashable, int] = {}
        found: tuple[list[int], list[int]] = [], []
        for version, seeds, keys in zip((self.old, self.new), (self._old_seeds, self._new_seeds), found, strict=True):
            for at, (kind, inputs, _, op, _, size, values, settings, _) in enumerate(version.nodes):
                key: Hashable
                if kind in ("input", "layer", "block"):
                    is_shared = at in seeds and not (version is self.new and at in changed)
                    key = (kind == "input", seeds[at].number) if is_shared else (id(version), at)
                elif kind == "constant":
                    key = version.digest(at) or values or (id(version), at)
                elif kind == "table":
                    key = kind
                else:
                    key = kind, op if kind == "other" else "", size, values, settings, *[keys[own] for own in inputs]
                keys.append(numbers.setdefault(key, len(numbers)))
        return found

    @cached_property
    def tolerance(self) -> float:
        versions = self.old, self.new
        if any(node.kind == "quantize" for version in versions for node in version.nodes):
            return _TOLERANCES[0]
        kinds = {stored.weight.dtype for version in versions for stored in version.stored.values()}
        bits = min((dtypes.BITS.get(kind, 0) for kind in kinds if kind != "bool"), default=32)
        return next(tolerance for least, tolerance in _TOLERANCES.items() if bits >= least)

    @cached_property
    def is_folded(self) -> bool:
        """Whether one version multiplies by learned vectors that the other has folded away."""
        counts = [
            sum(
                node.kind in ("mul", "div") and node.stage == LAYERS and self._has_vector(version, at)
                for at, node in enumerate(version.nodes)
            )
            for version in (self.old, self.new)
        ]
        return counts[0] != counts[1]

    @staticmethod
    def _has_vector(version: Version, at: int) -> bool:
        operands = (version.nodes[source] for source in version.nodes[at].inputs)
        return any(node.stage == CONSTANTS and (node.size != 1 or node.kind != "constant") for node in operands)

    @cached_property
    def _keeps_vectors(self) -> bool:
        """Whether no kernel and no vector has other bytes, so that a vector which is gone has not been folded."""
        if any(
            link.ratios is not None or self.old.digest(link.old) != self.new.digest(link.new) for link in self._links
        ):
            return False
        old, new = _vector_digests(self.old), _vector_digests(self.new)
        return None not in old and new < old and self.old.snapshot.dialect == self.new.snapshot.dialect

    def settle(self, link: Link, input_scale: float | None) -> None:
        """Sets what a changed kernel does to its layer's result, given the factor in its input, or None if unknown."""
        if link.kind == "balanced" or (link.kind == "same" and (link.ratios is None or not self.is_folded)):
            return
        if input_scale is None and link.kind == "scaled":
            del self._new_seeds[link.new]
            return
        scale = input_scale or 1.0
        is_by_channel = link.ratios is not None and (link.kind == "rescaled" or self.is_folded)
        gain = (link.ratios if link.ratios is not None and is_by_channel else link.factor) * scale
        plain_gain = self._left_over(link, gain) if is_by_channel else link.factor * scale
        if input_scale is None:
            plain_gain = 1.0
        if abs(plain_gain - 1) > self.tolerance:
            self.factors[link.new] = plain_gain
        self._new_seeds[link.new] = Seed(self._new_seeds[link.new].number, gain, plain_gain)

    def _left_over(self, link: Link, gain: Array | float) -> float:
        """Returns the one factor in a layer's gain that the folded vectors do not explain, or 1 if there is none."""
        old, new = (
            _multipliers(version, at, probe)
            for version, at, probe in zip((self.old, self.new), (link.old, link.new), self.probes(Mode()), strict=True)
        )
        with np.errstate(all="ignore"):
            factors = np.ravel(gain * new / old)
            factor = float(np.median(factors))
            is_uniform = np.mean(np.abs(factors / factor - 1) < _UNIFORM) > 0.8
        return factor if is_uniform and abs(factor - 1) > 2 * _UNIFORM else 1.0

    def probes(self, mode: Mode) -> tuple[Probe, Probe]:
        if mode not in self._probes:
            sides = (self.old, self._old_seeds), (self.new, self._new_seeds)
            old, new = (Probe(version, seeds, mode, self._marks) for version, seeds in sides)
            self._probes[mode] = old, new
        return self._probes[mode]

    def values(self, old: int, new: int, mode: Mode | None = None) -> tuple[Value, Value]:
        probes = self.probes(mode or Mode())
        return probes[0][old], probes[1][new]

    def forget(self, nodes: Sequence[int]) -> None:
        """Makes nodes of the new version unknown, so that what follows a reported difference is not reported too."""
        for flags in itertools.product((False, True), repeat=len(Mode._fields)):
            self.probes(Mode(*flags))[1].values.update(dict.fromkeys(nodes, Value(None, probing.UNKNOWN)))

    def modes(self, marks: int) -> list[Mode]:
        """Returns the modes in which two values with these marks may agree, the strictest first."""
        may_clip = marks & probing.NOT_NEGATIVE or (marks & probing.QUANTIZED and marks & probing.ODD_BOUND)
        allowed = not self._keeps_vectors, may_clip, self._resized or marks & probing.UNSIZED
        choices = [(False, True) if flag else (False,) for flag in allowed]
        return [Mode(*flags) for flags in itertools.product(*choices)]

    def compare(self, old: int, new: int, allowance: Allowance | None = None) -> Outcome:
        allowance = allowance or Allowance()
        if self.old_keys[old] == self.new_keys[new] and not allowance.colours:
            return Outcome("same")
        before, after = self.values(old, new)
        if (before.marks | after.marks) & probing.UNKNOWN or before.operators != after.operators:
            return Outcome("unknown")
        if before.grid is None or after.grid is None:
            # Indices are not worked out, but it shows which input they come from.
            single = (value.grid is None and value.inputs.bit_count() == 1 for value in (before, after))
            return Outcome("different" if all(single) and before.inputs != after.inputs else "unknown")
        is_different = False
        for mode in self.modes(before.marks | after.marks):
            was, now = (value.grid for value in self.values(old, new, mode))
            if was is None or now is None or not (np.isfinite(was).all() and np.isfinite(now).all()):
                return Outcome("unknown")
            if probing.is_blank(was) and probing.is_blank(now):
                continue
            for scale, expected, found in _adjusted(was, now, allowance):
                if probing.is_close(expected, found, self.tolerance):
                    # Without their shifts, means over all positions are alike whatever they are of.
                    return Outcome("unknown" if probing.is_blank(found) else "same", scale)
            is_different = True
        return Outcome("different" if is_different else "unknown")

    def other_uses(self, layer: int) -> list[int]:
        """Returns the old version's layers with the same kernel as one of them, one for each input and its settings."""
        first = self._old_seeds[layer].number
        if first not in self._distinct_uses:
            uses, nodes = self._uses[self.old.digest(first) or first], self.old.nodes
            distinct = {(self.old_keys[nodes[at].inputs[0]], nodes[at].settings): at for at in uses}
            self._distinct_uses[first] = list(distinct.values())
        return self._distinct_uses[first]


def _vector_digests(version: Version) -> set[str | None]:
    """Returns the digests of the stored vectors that a version computes with."""
    nodes = version.nodes
    used = wiring.reach([*version.outputs, *version.layers], lambda at: nodes[at].inputs)
    return {version.digest(at) for at in used if nodes[at].kind == "constant" and nodes[at].size > 1}


def _multipliers(version: Version, layer: int, probe: Probe) -> Array:
    """Returns the product of the learned vectors that a layer's result is multiplied by right after it."""
    product = np.ones(1)
    for node in map(version.nodes.__getitem__, version.chain(layer)):
        constants = [probe[source].grid for source in node.inputs if version.nodes[source].stage == CONSTANTS]
        if node.kind not in PASSING and not (node.kind in ("add", "sub", "mul", "div") and constants):
            break
        if node.kind in ("mul", "div") and (grid := constants[0]) is not None and grid.size > 1:
            product = product * grid if node.kind == "mul" else product / np.where(grid, grid, np.nan)
    return product


def _input_seeds(version: Version, numbers: Mapping[int, int]) -> dict[int, Seed]:
    inputs = ((at, node.size) for at, node in enumerate(version.nodes) if node.kind == "input")
    return {at: Seed(numbers[index]) for at, index in inputs if index in numbers}


def _adjusted(old: Array, new: Array, allowance: Allowance) -> Iterator[tuple[float, Array, Array]]:
    """Yields a factor, and the old and the new grid with the differences that are allowed taken out."""
    if allowance.colours:
        old = probing.channels(old, len(allowance.colours), allowance.colours)
    yield 1.0, old, new
    if allowance.any_shift:
        old, new = old - old.mean(0), new - new.mean(0)
        yield 1.0, old, new
    if allowance.any_channel_scales:
        old, new = np.broadcast_arrays(old, new)
        yield 1.0, old * (old * new).sum(0) / (np.square(old).sum(0) + 1e-30), new
    elif allowance.any_scale and not probing.is_blank(old):
        old, new = np.broadcast_arrays(old, new)
        if scale := float((old * new).sum() / np.square(old).sum()):
            yield scale, old * scale, new
