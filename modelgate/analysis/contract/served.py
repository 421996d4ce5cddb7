"""Compares what two versions of a server's config promise to its clients."""

from collections.abc import Iterator, Sequence

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.contract.difference import Difference, Effect
from modelgate.core import display
from modelgate.core.model import Shape
from modelgate.core.results.diff import InterfaceChange, InterfaceRole
from modelgate.core.served import Served, ServedPort, ServerDescription


def collect(analysis: Analysis) -> Served | None:
    """Returns the interface that a server's config beside the model promises, if there is one."""
    configs = (description for description in analysis.descriptions if isinstance(description, ServerDescription))
    return next(filter(None, (config.served() for config in configs)), None)


def picks_columns(*configs: Served | None) -> bool:
    """Says whether each config has the server take a table's columns by name, and hand them on in its own order."""
    return all(config and config.ignores_other_inputs and config.inputs for config in configs)


def differences(old: Served | None, new: Served | None, known: Sequence[Difference]) -> Iterator[Difference]:
    """Yields what a client of the old config would notice, except what the model's own `known` differences say."""
    if old is None or new is None:
        return
    said = {difference.change.name for difference in known if difference.effect == "breaking"}
    for change, effect in _changes(old, new):
        if change.name is None or change.name not in said:
            yield Difference(change, effect, of_companion=True)


def _changes(old: Served, new: Served) -> Iterator[tuple[InterfaceChange, Effect]]:
    if old.inputs is not None and old.outputs is not None and new.inputs is None and new.outputs is None:
        yield InterfaceChange("removed", "signature", None, config=new.source), "doubtful"
    if old.inputs is not None and new.inputs is not None:
        yield from _ports("input", old.inputs, new.inputs, new)
    if old.outputs is not None and new.outputs is not None:
        yield from _ports("output", old.outputs, new.outputs, new)
    yield from _ports("parameter", old.parameters, new.parameters, new)
    if old.largest_batch and new.largest_batch and old.largest_batch != new.largest_batch:
        sizes = str(old.largest_batch), str(new.largest_batch)
        effect: Effect = "doubtful" if new.largest_batch < old.largest_batch else "harmless"
        yield InterfaceChange("changed", "parameter", "max_batch_size", *sizes, config=new.source), effect


def _ports(
    role: InterfaceRole, old: Sequence[ServedPort], new: Sequence[ServedPort], config: Served
) -> Iterator[tuple[InterfaceChange, Effect]]:
    before, after = ({port.name: port for port in side} for side in (old, new))
    renamed = {
        was.name: now
        for was, now in zip(old, new, strict=False)
        if len(old) == len(new) and was.name not in after and now.name not in before
    }
    for name, was in before.items():
        now = after.get(name) or renamed.get(name)
        if now is None:
            effect: Effect = "breaking"
            if role != "output" and config.ignores_other_inputs:
                effect = "harmless" if role == "input" else "doubtful"
            yield InterfaceChange("removed", role, name, _described(was), config=config.source), effect
            continue
        if now.name != name:
            yield InterfaceChange("renamed", role, name, name, now.name, config=config.source), "breaking"
        yield from _port_changes(role, was, now, config.source)
    successors = {port.name for port in renamed.values()}
    for name, now in after.items():
        if name not in before and name not in successors:
            effect = "breaking" if role == "input" and not now.is_optional else "harmless"
            yield InterfaceChange("added", role, name, None, _described(now), config=config.source), effect


def _port_changes(
    role: InterfaceRole, old: ServedPort, new: ServedPort, source: str
) -> Iterator[tuple[InterfaceChange, Effect]]:
    if old.dtype and new.dtype and old.dtype != new.dtype:
        is_converted = new.dtype in old.converts if role == "output" else old.dtype in new.converts
        change = InterfaceChange("retyped", role, new.name, old.dtype, new.dtype, config=source)
        yield change, "harmless" if is_converted else "breaking"
    if old.shape is not None and new.shape is not None and old.shape != new.shape:
        change = InterfaceChange(
            "reshaped", role, new.name, display.shape(old.shape), display.shape(new.shape), config=source
        )
        yield change, "harmless" if _still_fits(role, old.shape, new.shape) else "breaking"
    if role == "input" and old.is_optional and not new.is_optional:
        yield InterfaceChange("changed", role, new.name, "optional", "required", config=source), "breaking"


def _still_fits(role: InterfaceRole, old: Shape, new: Shape) -> bool:
    """Says whether a new shape takes every input that the old one took, or gives no other fixed size of an output."""
    if old is None or new is None or len(old) != len(new):
        return False
    changed = [(was, now) for was, now in zip(old, new, strict=True) if was != now and now is not None]
    return all(was is None for was, _ in changed) if role == "output" else not changed


def _described(port: ServedPort) -> str | None:
    return port.dtype if port.shape is None else display.tensor(port.dtype, port.shape)
