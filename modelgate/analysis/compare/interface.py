"""What callers would notice: inputs, outputs and signatures, and the tensors of a weights file."""

from collections.abc import Callable, Hashable, Iterator, Sequence

from modelgate.analysis.compare.layers import match
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot, StoredWeight
from modelgate.core import display
from modelgate.core.frozen import NamedTuple
from modelgate.core.model import Shape
from modelgate.core.results.diff import InterfaceChange, InterfaceChangeKind, InterfaceRole
from modelgate.core.results.inspect import PortInfo


class Difference(NamedTuple):
    change: InterfaceChange
    # What the port is called on each side, which is how a pin finds it.
    old_names: tuple[str, ...] = ()
    new_names: tuple[str, ...] = ()
    of_companion: bool = False

    @property
    def breaks_callers(self) -> bool:
        """Calibration moves scales with every export, and nobody calls what is new."""
        kind, role = self.change.change, self.change.role
        return kind != "requantized" and not (kind == "added" and role == "signature")


def of_ports(old: Snapshot, new: Snapshot) -> Iterator[Difference]:
    ordered = old.ordered_interface and new.ordered_interface
    # A file that never said what its inputs are promised nothing.
    if old.inputs is not None:
        yield from _ports("input", old.inputs, new.inputs or (), ordered, None)
    if old.outputs is not None:
        yield from _ports("output", old.outputs, new.outputs or (), ordered, None)
    before, after = _signatures(old), _signatures(new)
    for key in sorted(before | after):
        if key not in before or key not in after:
            yield Difference(InterfaceChange("removed" if key in before else "added", "signature", key))
        elif not key == old.signature == new.signature:
            yield from _ports("input", before[key][0], after[key][0], False, key)
            yield from _ports("output", before[key][1], after[key][1], False, key)


def _signatures(snapshot: Snapshot) -> dict[str, tuple[Sequence[PortInfo], Sequence[PortInfo]]]:
    found: dict[str, tuple[Sequence[PortInfo], Sequence[PortInfo]]] = {}
    if snapshot.signature is not None:
        found[snapshot.signature] = snapshot.inputs or (), snapshot.outputs or ()
    return found | {each.key: (each.inputs, each.outputs) for each in snapshot.other_signatures}


def _names(port: PortInfo) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for name in (port.key, port.name) if name is not None))


def _sizes(shape: Shape) -> Shape:
    """The name of a dynamic size is nothing to a caller."""
    return shape and tuple(size if isinstance(size, int) else None for size in shape)


def _ports(
    role: InterfaceRole, old: Sequence[PortInfo], new: Sequence[PortInfo], ordered: bool, signature: str | None
) -> Iterator[Difference]:
    sources = _pair_ports(old, new)
    for index, port in enumerate(new):
        if index not in sources:
            shown = display.tensor(port.dtype, port.shape)
            yield Difference(InterfaceChange("added", role, _names(port)[0], None, shown, signature))
            continue
        source = old[sources[index]]
        for kind, before, after in _port_changes(source, port):
            name = _names(source if kind == "renamed" else port)[0]
            yield Difference(InterfaceChange(kind, role, name, before, after, signature), _names(source), _names(port))
    for index in sorted(set(range(len(old))) - set(sources.values())):
        shown = display.tensor(old[index].dtype, old[index].shape)
        yield Difference(InterfaceChange("removed", role, _names(old[index])[0], shown, None, signature))
    order = [sources[index] for index in sorted(sources)]
    if ordered and order != sorted(order):
        before, after = (display.listing([_names(port)[0] for port in side], 8) for side in (old, new))
        yield Difference(InterfaceChange("reordered", role, None, before, after, signature))


def _pair_ports(old: Sequence[PortInfo], new: Sequence[PortInfo]) -> dict[int, int]:
    """By the new port's index, the old one's. Keys go first, since TFLite numbers its tensors by their order."""
    keys: tuple[Callable[[tuple[int, PortInfo]], Hashable], ...] = (
        lambda item: _names(item[1])[0],
        lambda item: (item[1].name, item[1].dtype, _sizes(item[1].shape)),
        lambda item: (item[0], item[1].dtype, _sizes(item[1].shape)),
    )
    sources: dict[int, int] = {}
    for key in keys:
        taken = set(sources.values())
        free_old = [item for item in enumerate(old) if item[0] not in taken]
        free_new = [item for item in enumerate(new) if item[0] not in sources]
        sources |= {target: source for (source, _), (target, _) in match(free_old, free_new, key)}
    return sources


def _port_changes(old: PortInfo, new: PortInfo) -> Iterator[tuple[InterfaceChangeKind, str, str]]:
    if old.key is not None and _names(old)[0] != _names(new)[0]:
        yield "renamed", old.key, _names(new)[0]
    elif old.name != new.name:
        what = "tensor " if old.key is not None else ""
        yield "renamed", what + old.name, what + new.name
    if old.dtype != new.dtype:
        yield "retyped", old.dtype or "unknown dtype", new.dtype or "unknown dtype"
    elif (old.scale, old.zero_point) != (new.scale, new.zero_point):
        yield "requantized", _quantization(old), _quantization(new)
    if _sizes(old.shape) != _sizes(new.shape):
        yield "reshaped", display.shape(old.shape), display.shape(new.shape)


def _quantization(port: PortInfo) -> str:
    return "no scale" if port.scale is None else f"scale {port.scale:.8g}, zero point {port.zero_point or 0}"


def of_weights(
    old: Snapshot, new: Snapshot, pairs: Sequence[Pair], prefixes: tuple[str, str] | None
) -> Iterator[Difference]:
    """Code loads a weights file by the names of its tensors. Only training reads optimizer state."""
    if old.dialect or new.dialect:
        return
    before, after = _by_name(old), _by_name(new)
    if prefixes:
        renamed = {name: prefixes[1] + name.removeprefix(prefixes[0]) for name in before}
        yield Difference(InterfaceChange("renamed", "weight", None, *(f"{prefix}*" for prefix in prefixes)))
    else:
        names = ((one.name, other.name) for one, other in pairs if one and other)
        gone, fresh = before.keys() - after.keys(), after.keys() - before.keys()
        renamed = {one: other for one, other in names if one in gone and other in fresh}
    for name, weight in before.items():
        now = after.get(renamed.get(name, name))
        if now is None:
            yield Difference(InterfaceChange("removed", "weight", name, display.tensor(weight.dtype, weight.shape)))
            continue
        if name in renamed and not prefixes:
            yield Difference(InterfaceChange("renamed", "weight", name, name, renamed[name]))
        if weight.dtype != now.dtype:
            yield Difference(InterfaceChange("retyped", "weight", name, weight.dtype, now.dtype))
        if weight.shape != now.shape:
            shapes = display.shape(weight.shape), display.shape(now.shape)
            yield Difference(InterfaceChange("reshaped", "weight", name, *shapes))


def _by_name(snapshot: Snapshot) -> dict[str, StoredWeight]:
    tied = snapshot.traits.ties_weights
    weights = (weight for weight in snapshot.weights if weight.role != "optimizer")
    return {name: weight for weight in weights for name in (weight.name, *(weight.aliases if tied else ()))}
