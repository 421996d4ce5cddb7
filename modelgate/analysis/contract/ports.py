"""The inputs, outputs and signatures of two versions, and whether each difference breaks an old call."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property

from modelgate.analysis.compare.layers import match
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.contract.contract import Contract
from modelgate.analysis.contract.difference import Difference, Effect, Kind
from modelgate.core import display
from modelgate.core.model import Dim, Shape
from modelgate.core.results.diff import InterfaceChange, InterfaceChangeKind, InterfaceRole
from modelgate.core.results.ports import PortInfo


def differences(old: Snapshot, new: Snapshot, pairs: Sequence[Pair]) -> Iterator[Difference]:
    judge = _Judge(old, new, pairs)
    was, now = old.contract, new.contract
    ordered = was.ordered_interface and now.ordered_interface
    # A file that never said what its inputs are promised nothing.
    if was.inputs is not None:
        yield from _ports(judge, "input", was.inputs, now.inputs or (), ordered, None)
    if was.outputs is not None:
        yield from _ports(judge, "output", was.outputs, now.outputs or (), ordered, None)
    before, after = _signatures(was), _signatures(now)
    for key in sorted(before | after):
        if key not in before:
            yield Difference(InterfaceChange("added", "signature", key), "harmless")
        elif key not in after:
            is_main = judge.is_conversion and key == was.signature
            yield Difference(InterfaceChange("removed", "signature", key), "harmless" if is_main else "breaking")
        elif not key == was.signature == now.signature:
            yield from _ports(judge, "input", before[key][0], after[key][0], False, key)
            yield from _ports(judge, "output", before[key][1], after[key][1], False, key)


def is_conversion(old: Snapshot, new: Snapshot) -> bool:
    """Says whether the new version is for another runtime or library than the old one."""
    return (old.traits.loaded_by or old.format) != (new.traits.loaded_by or new.format)


class _Judge:
    """Says what each change to a port does to a call that worked."""

    def __init__(self, old: Snapshot, new: Snapshot, pairs: Sequence[Pair]) -> None:
        self._old, self._new, self._pairs = old, new, pairs
        self.is_conversion = is_conversion(old, new)
        # A bare TensorFlow graph lists no outputs: callers fetch any tensor by its name.
        self._is_bare = new.contract.outputs_inferred

    def added(self, role: InterfaceRole, port: PortInfo, shifts_others: bool) -> Effect:
        if role == "input" and port.name not in self._new.contract.optional_inputs:
            return "doubtful" if self._is_bare else "breaking"
        return self.reordered(role) if shifts_others else "harmless"

    def removed(self, role: InterfaceRole, port: PortInfo, others_stay: bool) -> Effect:
        if role == "output" and self._is_bare:
            return "harmless" if port.name in self._fetchable else "doubtful" if others_stay else "breaking"
        return "breaking"

    def reordered(self, role: InterfaceRole) -> Effect:
        if self._is_bare or self.is_conversion:
            return "harmless"
        return "doubtful" if role == "input" and self._new.traits.feeds_by_name else "breaking"

    def renamed(self, old: PortInfo, new: PortInfo) -> Effect:
        if self.is_conversion or (self._is_bare and old.name in self._fetchable):
            return "harmless"
        if _names(old)[0] != _names(new)[0] and (old.key is not None or self._new.traits.feeds_by_name):
            return "breaking"
        # Callers go by position or by the signature's key, and converters number these names anew each time.
        return "harmless" if _unnumbered(old.name) == _unnumbered(new.name) else "doubtful"

    def retyped(self, old: PortInfo, new: PortInfo) -> Effect:
        if old.dtype is None or new.dtype is None:
            return "harmless"
        is_usual = self.is_conversion and old.dtype in self._new.traits.stands_for.get(new.dtype, ())
        return "harmless" if is_usual else "breaking"

    def reshaped(self, role: InterfaceRole, old: Shape, new: Shape) -> Effect:
        if new is None or old is None:
            return "doubtful" if role == "input" and new is not None else "harmless"
        if self.is_conversion and wide_sizes(old) == wide_sizes(new):
            return "harmless"
        if len(old) != len(new):
            return "breaking"
        changed = [(was, now) for was, now in zip(old, new, strict=True) if was != now and now is not None]
        if role == "input":
            return "breaking" if changed else "harmless"
        return "harmless" if all(was is None or self._is_vocabulary(was, now) for was, now in changed) else "breaking"

    def _is_vocabulary(self, was: Dim, now: Dim) -> bool:
        """Says whether an output's size grew from `was` to `now` because rows were appended to an embedding table."""
        return (was, now) in self._grown_tables

    @cached_property
    def _grown_tables(self) -> set[tuple[int, int]]:
        tables = (pair for pair in self._pairs if pair.latest.op and self._is_lookup(pair.latest.op))
        rows = ((old.shape[0], new.shape[0]) for old, new in tables if old and new and old.shape[1:] and new.shape)
        return {(was, now) for was, now in rows if was < now}

    def _is_lookup(self, op_type: str) -> bool:
        return bool(self._new.origin and self._new.origin.dialect.describe_type(op_type).family == "lookup")

    @cached_property
    def _fetchable(self) -> set[str]:
        graph = self._new.origin.model.main if self._new.origin else None
        return {tensor.name for tensor in graph.tensors.values()} if graph else set()


def _unnumbered(name: str) -> str:
    return re.sub(r"_?\d+", "", name)


def wide_sizes(shape: tuple[Dim, ...]) -> list[int]:
    """Returns a shape's fixed sizes other than 1, sorted, to compare shapes whatever their axis order or batch axis."""
    return sorted(size for size in shape if isinstance(size, int) and size != 1)


def _signatures(contract: Contract) -> dict[str, tuple[Sequence[PortInfo], Sequence[PortInfo]]]:
    found: dict[str, tuple[Sequence[PortInfo], Sequence[PortInfo]]] = {}
    if contract.signature is not None:
        found[contract.signature] = contract.inputs or (), contract.outputs or ()
    return found | {info.key: (info.inputs, info.outputs) for info in contract.other_signatures}


def _names(port: PortInfo) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for name in (port.key, port.name) if name is not None))


def _sizes(shape: Shape) -> Shape:
    """Returns a shape with each named dynamic size as None, since callers do not see those names."""
    return shape and tuple(size if isinstance(size, int) else None for size in shape)


def _ports(
    judge: _Judge,
    role: InterfaceRole,
    old: Sequence[PortInfo],
    new: Sequence[PortInfo],
    ordered: bool,
    signature: str | None,
) -> Iterator[Difference]:
    sources = pair_ports(old, new, by_position=judge.is_conversion)
    last_kept = max(sources, default=0)
    for index, port in enumerate(new):
        if index not in sources:
            change = InterfaceChange(
                "added", role, _names(port)[0], None, display.tensor(port.dtype, port.shape), signature
            )
            yield Difference(change, judge.added(role, port, ordered and index < last_kept))
            continue
        source = old[sources[index]]
        for kind, before, after, effect in _port_changes(judge, role, source, port):
            name = _names(source if kind == "renamed" else port)[0]
            change = InterfaceChange(kind, role, name, before, after, signature)
            of_rule: Kind = "preprocessing" if kind == "requantized" else "interface"
            yield Difference(change, effect, _names(source), _names(port), kind=of_rule)
    for port in (old[index] for index in sorted(set(range(len(old))) - set(sources.values()))):
        change = InterfaceChange(
            "removed", role, _names(port)[0], display.tensor(port.dtype, port.shape), None, signature
        )
        yield Difference(change, judge.removed(role, port, bool(sources)))
    order = [sources[index] for index in sorted(sources)]
    if ordered and order != sorted(order):
        before, after = (display.listing([_names(port)[0] for port in side], 8) for side in (old, new))
        yield Difference(InterfaceChange("reordered", role, None, before, after, signature), judge.reordered(role))


def pair_ports(old: Sequence[PortInfo], new: Sequence[PortInfo], by_position: bool) -> dict[int, int]:
    """Matches old inputs or outputs to new ones, and returns each one's old index by its new index.

    Signature keys are tried first, since TFLite numbers its tensors by their order. With `by_position`, those that have
    nothing else in common are paired too, as a converter changes all the rest.
    """
    keys: tuple[Callable[[tuple[int, PortInfo]], Hashable], ...] = (
        lambda item: _names(item[1])[0],
        lambda item: (item[1].name, item[1].dtype, _sizes(item[1].shape)),
        lambda item: (item[0], item[1].dtype, _sizes(item[1].shape)),
    )
    if by_position:
        keys += (lambda item: tuple(wide_sizes(item[1].shape or ())), lambda item: None)
    sources: dict[int, int] = {}
    for key in keys:
        taken = set(sources.values())
        free_old = [item for item in enumerate(old) if item[0] not in taken]
        free_new = [item for item in enumerate(new) if item[0] not in sources]
        sources |= {target: source for (source, _), (target, _) in match(free_old, free_new, key)}
    return sources


def _port_changes(
    judge: _Judge, role: InterfaceRole, old: PortInfo, new: PortInfo
) -> Iterator[tuple[InterfaceChangeKind, str, str, Effect]]:
    if old.key is not None and _names(old)[0] != _names(new)[0]:
        yield "renamed", old.key, _names(new)[0], judge.renamed(old, new)
    elif old.name != new.name:
        what = "tensor " if old.key is not None else ""
        yield "renamed", what + old.name, what + new.name, judge.renamed(old, new)
    if old.dtype != new.dtype:
        yield "retyped", old.dtype or "unknown dtype", new.dtype or "unknown dtype", judge.retyped(old, new)
    elif (old.scale, old.zero_point) != (new.scale, new.zero_point):
        # Calibration moves scales with every export, and callers can read them.
        yield "requantized", _quantization(old), _quantization(new), "doubtful"
    if (before := _sizes(old.shape)) != (after := _sizes(new.shape)):
        yield "reshaped", display.shape(old.shape), display.shape(new.shape), judge.reshaped(role, before, after)


def _quantization(port: PortInfo) -> str:
    return "no scale" if port.scale is None else f"scale {port.scale:.8g}, zero point {port.zero_point or 0}"
