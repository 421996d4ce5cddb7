"""The rules that pin the inputs and outputs that callers rely on."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from modelgate.analysis import metrics
from modelgate.core import display
from modelgate.core.errors import Location, NotApplicableError
from modelgate.core.model import Dim, Port, Shape
from modelgate.core.options.kinds import INTEGER, NUMBER, SHAPE, TEXT, Option, list_of, record
from modelgate.core.options.looser import if_unpinned
from modelgate.rules import dtype_names
from modelgate.rules.rule import Outcome, Problem, Rule, Target

_DOCS = """Pins the model's {role}s: the exact list, in order.

## Why
{why} Code that uses the model by name or by position then breaks, or silently reads the wrong tensor.

## Fix
Export the model with the expected {role}s, or update the list along with the code that uses them. `name` is the
tensor's name or its signature key; what is left out is not checked. In a shape, a number is a static size, `null` a
dynamic one and `"*"` either. A SavedModel's {role}s have no order.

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


def _declare(role: str, why: str, example: str) -> Rule:
    docs = _DOCS.format(role=role, why=why, example=example)
    expect = Option(
        "expect",
        list_of(_PORT).looser_by(partial(if_unpinned, exact=True)),
        "Each is a name, or `{name, dtype, shape, scale, zero-point}`.",
        True,
    )
    return Rule(f"{role}s", docs, (expect,), partial(_check, role))


RULES = (
    _declare(
        "input",
        "A converter flag or a forgotten placeholder can add, retype or reshape an input.",
        "[{name: audio, dtype: int8, shape: [null, 49, 10, 1]}]",
    ),
    _declare("output", "A debugging tap gets exported, or a converter swaps two outputs.", "[scores, embedding]"),
)
