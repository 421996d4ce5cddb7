"""Two models' inputs or outputs side by side, where their formats may differ in names, types and order of axes."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis
from modelgate.core import display
from modelgate.core.model import Port, Shape


class Verdict(NamedTuple):
    # The port's name.
    subject: str
    # One of `differs`, `allowed` and `unknown`.
    kind: str
    text: str


def compare(role: str, own: Analysis, twin: Analysis) -> Iterator[Verdict]:
    """Yields a verdict on each input or output of two models that should match.

    The texts say `here` for `own`, and `there` for `twin`.
    """
    (here, extra), (there, other_extra) = plain_ports(role, own), plain_ports(role, twin)
    pairs = _paired(here, there)
    for port in (*extra, *other_extra):
        yield Verdict(port.names[0], "allowed", f"the class label {port.name} stands beside its scores")
    for at, port in enumerate(here):
        name = port.names[0]
        if at not in pairs:
            yield Verdict(name, "differs", f"the {role} {name} ({display.tensor(port.dtype, port.shape)}) is not there")
            continue
        other = there[pairs[at]]
        for kind, text in filter(None, (_dtypes(port, other, own, twin), _shapes(port.shape, other.shape))):
            yield Verdict(name, kind, f"the {role} {name} {text}")
        if set(port.names).isdisjoint(other.names):
            yield Verdict(name, "allowed", f"the {role} {name} is called {other.names[0]} there")
    for other in (port for at, port in enumerate(there) if at not in pairs.values()):
        shown = f"{other.names[0]} ({display.tensor(other.dtype, other.shape)})"
        yield Verdict(other.names[0], "differs", f"the {role} {shown} is not here")
    order = [pairs[at] for at in sorted(pairs)]
    if order != sorted(order):
        by_place = own.model.ordered_interface and twin.model.ordered_interface
        yield Verdict(f"{role}s", "differs" if by_place else "allowed", f"the {role}s are in another order")


def plain_ports(role: str, analysis: Analysis) -> tuple[list[Port], list[Port]]:
    """Returns a model's inputs or outputs in comparable form, and separately a classifier's predicted-label outputs.

    A dictionary of class scores becomes a plain tensor.
    """
    ports, graph = (
        list((analysis.model.inputs if role == "input" else metrics.outputs(analysis)) or ()),
        analysis.model.entry,
    )
    if role == "input" or graph is None or all(port.shape is not None for port in ports):
        return ports, []
    from modelgate.analysis import shapes

    facts, found = shapes.declared(analysis).entry.facts, []
    for port in ports:
        key = port.tensor
        if key is not None and graph.tensor(key).dtype == "map" and key in graph.producers:
            key = next(iter(graph.producers[key].inputs), None)
        if port.shape is None and key is not None and key in facts:
            port = port._replace(shape=facts[key].shape, dtype="float32" if port.dtype == "map" else port.dtype)
        found.append(port)
    is_classifier = any(port.dtype == "map" for port in ports)
    labels = [port for port in found if is_classifier and port.shape == () and port.dtype in ("string", "int64")]
    return [port for port in found if port not in labels], labels


def _plain(name: str) -> str:
    return re.sub(r"^serving_default_|:0$|[\W_]", "", name.lower())


def _paired(here: Sequence[Port], there: Sequence[Port]) -> dict[int, int]:
    """Pairs two models' ports by name, then by shape and type, then by shape, and the rest by position."""

    def fits(port: Port, other: Port) -> Hashable:
        return (_shapes(port.shape, other.shape) or ("allowed",))[0] == "allowed"

    tests: tuple[Callable[[Port, Port], Hashable], ...] = (
        lambda port, other: not set(map(_plain, port.names)).isdisjoint(map(_plain, other.names)),
        lambda port, other: fits(port, other) and port.dtype == other.dtype,
        fits,
        lambda port, other: True,
    )
    pairs, free = dict[int, int](), dict(enumerate(there))
    for test in tests:
        for at, port in enumerate(here):
            if at not in pairs and (match := next((key for key in free if test(port, free[key])), None)) is not None:
                pairs[at] = match
                del free[match]
    return pairs


def _dtypes(port: Port, other: Port, own: Analysis, twin: Analysis) -> tuple[str, str] | None:
    if port.dtype is None or other.dtype is None:
        return "unknown", f"has no known type {'here' if port.dtype is None else 'there'}"
    if port.dtype == other.dtype:
        return None
    sides = ((own, port.dtype, other.dtype), (twin, other.dtype, port.dtype))
    is_usual = any(theirs in side.format.stands_for.get(its, ()) for side, its, theirs in sides)
    kind = "allowed" if is_usual and own.format.name != twin.format.name else "differs"
    return kind, f"is {port.dtype} here and {other.dtype} there"


def _shapes(own: Shape, other: Shape) -> tuple[str, str] | None:
    if own is None or other is None:
        return "unknown", f"has no known shape {'here' if own is None else 'there'}"
    here, there = (tuple(size if isinstance(size, int) else None for size in shape) for shape in (own, other))
    if here == there:
        return None
    shown, reasons = f"is {display.shape(own)} here and {display.shape(other)} there", []
    if {*here[:1], *there[:1]} == {1, None} and here[1:] and there[1:]:
        here, there, reasons = (1, *here[1:]), (1, *there[1:]), ["a batch of 1"]
    pairs = ((here, there), (there, here))
    if here != there and any(len(first) > 2 and (first[0], *first[2:], first[1]) == last for first, last in pairs):
        reasons.append("channel order")
    elif len(here) != len(there) and [*filter(_is_wide, here)] == [*filter(_is_wide, there)]:
        reasons.append("axes of size 1")
    elif here != there:
        return "differs", shown
    return "allowed", f"{shown} ({', '.join(reasons)})"


def _is_wide(size: int | None) -> bool:
    return size != 1
