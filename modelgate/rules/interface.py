"""The rules that pin the inputs and outputs that callers rely on."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from modelgate.analysis import metrics
from modelgate.core import display
from modelgate.core.errors import Location, NotApplicableError
from modelgate.core.model import Dim, Port, Shape
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import INTEGER, NUMBER, SHAPE, TEXT, Option, list_of, record
from modelgate.core.options.looser import if_unpinned
from modelgate.rules import dtype_names
from modelgate.rules.rule import Outcome, Problem, Rule, Target

_DOCS = """Pins the model's {role}s: the exact list, in order.

## Why
{why} Code that uses the model by name or by position then breaks, or silently reads the wrong tensor.

## Fix
Export the model with the expected {role}s, or change the code that uses them and let `modelgate accept` update the
list. `name` is the tensor's name or its signature key; what is left out is not checked. In a shape, a number is a
static size, `null` a dynamic one and `"*"` either. A SavedModel's {role}s have no order.

```yaml
rules:
  {role}s: {example}
```"""


class ExpectedPort(NamedTuple):
    location: Location
    name: str
    dtype: str | None
    shape: tuple[Dim, ...] | None
    scale: float | None
    zero_point: int | None


_PORT = record(
    "a name, or a mapping with `name`",
    (
        Option("name", TEXT, "The tensor's name, or its signature key.", required=True),
        Option("dtype", TEXT, "As NumPy spells it: float32, int8."),
        Option("shape", SHAPE, 'Sizes; null for a dynamic one, "*" for either.'),
        Option("scale", NUMBER, "The quantization scale, to the digits given."),
        Option("zero-point", INTEGER, "The quantization zero point."),
    ),
    ExpectedPort,
    shorthand="name",
)


def shape_fits(actual: Shape, expected: Sequence[Dim]) -> bool:
    if actual is None or len(actual) != len(expected):
        return False
    pairs = zip(actual, expected, strict=True)
    return all(wanted == "*" or wanted == (size if isinstance(size, int) else None) for size, wanted in pairs)


def _check(role: str, target: Target, expect: Sequence[ExpectedPort]) -> Outcome:
    model = target.model
    # Inferring a bare graph's output shapes is only worth it when one is pinned.
    inferred = role == "output" and any(pin.dtype or pin.shape is not None for pin in expect)
    ports = model.inputs if role == "input" else metrics.outputs(target.analysis) if inferred else model.outputs
    if ports is None:
        raise NotApplicableError(f"this {model.format} file does not say what its {role}s are")
    # Elsewhere a missing shape is the file's own statement that any rank will do.
    guessed = not model.graphs or (inferred and model.outputs_inferred)
    left = dict(enumerate(ports))
    found: list[int] = []
    for expected in expect:
        named = [index for index, port in left.items() if expected.name in port.names]
        if not named:
            there = display.listing([port.names[0] for port in ports], 6) or "none"
            details = (f"its {role}s: {there}",)
            yield Problem(f"missing {role} {expected.name}", expected.name, details, location=expected.location)
            continue
        found.append(min(named, key=lambda index: ports[index].names.index(expected.name)))
        yield from _compare(role, left.pop(found[-1]), expected, guessed=guessed)
    for port in left.values():
        known = f" ({display.tensor(port.dtype, port.shape)})" if port.dtype and port.shape is not None else ""
        label = port.name if port.key in (None, port.name) else f"{port.key}, tensor {port.name}"
        yield Problem(f"unexpected {role} {label}{known}", port.names[0])
    if model.ordered_interface and found != sorted(found):
        now, wanted = (
            display.listing([ports[index].names[0] for index in order], 8) for order in (sorted(found), found)
        )
        yield Problem(f"{role}s are reordered: the order is {now}; expected {wanted}")


def _compare(role: str, port: Port, expected: ExpectedPort, guessed: bool) -> Outcome:
    def problem(what: str, actual: object, wanted: object, unknown: bool = False) -> Problem:
        message = f"{role} {expected.name} has {what} {actual}, expected {wanted}"
        if unknown:
            message = f"the {what} of {role} {expected.name} is not known in full ({actual}); leave it out of the pin"
        return Problem(message, expected.name, unchecked=unknown, location=expected.location)

    if expected.dtype and dtype_names.canonical(expected.dtype) != port.dtype:
        yield problem("dtype", port.dtype or "unknown", expected.dtype, unknown=port.dtype is None)
    if expected.shape is not None and not shape_fits(port.shape, expected.shape):
        unknown = guessed and port.shape is None
        yield problem("shape", display.shape(port.shape), display.shape(expected.shape), unknown)
    if expected.scale is not None and not _same_scale(port.scale, expected.scale):
        yield problem("scale", "none" if port.scale is None else f"{port.scale:.9g}", expected.scale)
    if expected.zero_point is not None and expected.zero_point != port.zero_point:
        yield problem("zero point", "none" if port.zero_point is None else port.zero_point, expected.zero_point)


def _same_scale(actual: float | None, expected: float) -> bool:
    """True if a stored float32 scale equals a typed decimal one, to the digits typed and to at least two."""
    if actual is None:
        return False
    digits = max(len(f"{expected:.9e}".partition("e")[0].replace(".", "").rstrip("0")), 2)
    return math.isclose(actual, expected, rel_tol=1e-6) or float(f"{actual:.{digits}g}") == expected


def repinned_shape(pin: Node, shape: Sequence[Dim]) -> list[Node]:
    """Returns a pinned shape that fits a tensor's. Sizes that fit already, such as `"*"`, stay as they are written."""
    sizes = [Node(str(size) if isinstance(size, int) else None, pin.location) for size in shape]
    if len(pin.items) != len(shape):
        return sizes
    fits = (shape_fits((size,), [pinned]) for size, pinned in zip(shape, SHAPE.parse(pin), strict=True))
    return [old if is_kept else new for old, new, is_kept in zip(pin.items, sizes, fits, strict=True)]


def _repinned(role: str, target: Target, pins: Node, problems: Sequence[Problem]) -> Node | None:
    """Returns the pins of the model's ports as they are now, each with the fields that were pinned before."""
    ports = list((target.model.inputs if role == "input" else metrics.outputs(target.analysis)) or ())
    subjects, by_port, unmatched = {problem.subject for problem in problems}, dict[int, Node](), list[Node]()
    named: dict[str, list[int]] = {}
    for at, port in enumerate(ports):
        for name in port.names:
            named.setdefault(name, []).append(at)
    for pin in pins.items:
        name = _PORT.parse(pin).name
        index = next((at for at in named.get(name, ()) if at not in by_port), None)
        if index is None:
            unmatched.append(pin)
        else:
            by_port[index] = _repinned_port(pin, ports[index]) if name in subjects else pin
    for index, port in enumerate(ports):
        if index not in by_port and port.names[0] in subjects:
            # A renamed port takes over the pin that lost its port. A new one is pinned in as much detail as the last.
            like = unmatched.pop(0) if unmatched else next(reversed(pins.items), Node("", pins.location))
            renamed = like.with_field("name", port.names[0]) if like.fields else Node(port.names[0], like.location)
            by_port[index] = _repinned_port(renamed, port)
    order = sorted(by_port) if target.model.ordered_interface else by_port
    ignored = [pin for pin in unmatched if _PORT.parse(pin).name not in subjects]
    return pins._replace(value=[*(by_port[index] for index in order), *ignored])


def _repinned_port(pin: Node, port: Port) -> Node:
    expected, now = _PORT.parse(pin), dict[str, str | list[Node] | None]()
    if expected.dtype and dtype_names.canonical(expected.dtype) != port.dtype:
        now["dtype"] = port.dtype
    if expected.shape is not None and not shape_fits(port.shape, expected.shape):
        now["shape"] = None if port.shape is None else repinned_shape(pin.fields["shape"], port.shape)
    if expected.scale is not None and not _same_scale(port.scale, expected.scale):
        now["scale"] = None if port.scale is None else f"{port.scale:.9g}"
    if expected.zero_point is not None and expected.zero_point != port.zero_point:
        now["zero-point"] = None if port.zero_point is None else str(port.zero_point)
    for key, value in now.items():
        others = {name: node for name, node in pin.fields.items() if name != key}
        pin = pin._replace(value=others) if value is None else pin.with_field(key, value)
    return pin


def _declare(role: str, why: str, example: str) -> Rule:
    docs = _DOCS.format(role=role, why=why, example=example)
    expect = Option(
        "expect",
        list_of(_PORT).looser_by(partial(if_unpinned, exact=True)),
        "Each is a name, or `{name, dtype, shape, scale, zero-point}`.",
        True,
    )
    return Rule(f"{role}s", docs, (expect,), partial(_check, role), amend=partial(_repinned, role))


RULES = (
    _declare(
        "input",
        "A converter flag or a forgotten placeholder can add, retype or reshape an input.",
        "[{name: audio, dtype: int8, shape: [null, 49, 10, 1]}]",
    ),
    _declare("output", "A debugging tap gets exported, or a converter swaps two outputs.", "[scores, embedding]"),
)
