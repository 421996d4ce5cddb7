"""The rule for weights that must be present."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modelgate.analysis.weights.names import names_by_weight
from modelgate.core import display
from modelgate.core.errors import Location, NotApplicableError
from modelgate.core.model import Dim, Weight
from modelgate.core.options import globs
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import SHAPE, TEXT, Option, list_of, record
from modelgate.core.options.looser import if_unpinned
from modelgate.rules import dtype_names
from modelgate.rules.interface import repinned_shape, shape_fits
from modelgate.rules.rule import Outcome, Problem, Target, rule


class RequiredWeight(NamedTuple):
    location: Location
    name: str
    dtype: str | None
    shape: tuple[Dim, ...] | None


_WEIGHT = record(
    "a name glob, or a mapping with `name`",
    (
        Option("name", TEXT, "A name, or a glob that at least one weight must match.", required=True),
        Option("dtype", TEXT, "What each match must be: float32, bfloat16, q4_k."),
        Option("shape", SHAPE, 'The sizes that each match must have; "*" for any.'),
    ),
    RequiredWeight,
    shorthand="name",
)


def _repinned(target: Target, pins: Node, problems: Sequence[Problem]) -> Node | None:
    """Returns the pins with today's dtypes and shapes, or None if a weight is missing or one pin cannot fit all."""
    names, updated = target.analysis.once(names_by_weight), []
    for pin in pins.items:
        required = _WEIGHT.parse(pin)
        matched = _matches(names, required.name)
        if not matched:
            return None
        if differing := [weight for name, weight in matched if any(_compare(required, name, weight))]:
            weight = differing[0]
            if required.dtype and dtype_names.canonical(required.dtype) != weight.dtype:
                pin = pin.with_field("dtype", weight.dtype)
            if required.shape is not None:
                pin = pin.with_field("shape", repinned_shape(pin.fields["shape"], weight.shape))
        if any(problem for name, weight in matched for problem in _compare(_WEIGHT.parse(pin), name, weight)):
            return None
        updated.append(pin)
    return pins._replace(value=updated) if isinstance(pins.value, list) else updated[0]


@rule(
    "required-weights",
    Option("weights", list_of(_WEIGHT).looser_by(if_unpinned), "Each is a glob, or `{name, dtype, shape}`.", True),
    amend=_repinned,
)
def required_weights(target: Target, weights: Sequence[RequiredWeight]) -> Outcome:
    """Requires weights by name, and optionally their shape and dtype.

    ## Why
    A model that lost its `lm_head.weight` is smaller, so it passes every maximum. Most loaders then fill the gap with
    random values, and only warn.

    ## Fix
    Save the model with the weight, or update the list. Names match as in `weight-budgets`, and a tied weight by any of
    its names. Optimizer state and moving averages do not stand in for the weight that they follow.

    ```yaml
    rules:
      required-weights:
        - lm_head.weight
        - {name: "*.embed_tokens.weight", dtype: bfloat16, shape: [32000, "*"]}
    ```
    """
    model = target.model
    # A trainer's optimizer.pt lies beside the model that the rule was meant for.
    if "optim" in posixpath.basename(model.path) and {weight.role for weight in model.weights} == {"optimizer"}:
        raise NotApplicableError("this file holds only optimizer state")
    names = target.analysis.once(names_by_weight)
    for required in weights:
        matched = _matches(names, required.name)
        if not matched:
            yield _missing(required, [weight.name for weight in names], model.uncounted_weights)
        for name, weight in matched:
            yield from _compare(required, name, weight)


def _matches(names: Mapping[Weight, list[str]], glob: str) -> list[tuple[str, Weight]]:
    """Returns the weights that a glob matches.

    Optimizer state and averages match only a glob that spells out where they are, such as `ema.*`.
    """
    found = []
    start = re.split(r"[*?]", glob)[0]
    covers_model = any(weight.role == "model" and weight.name.startswith(start) for weight in names)
    for weight, own in names.items():
        name = next((name for name in own if globs.matches(name, glob)), None)
        if name is not None and (weight.role == "model" or name == glob or (start and not covers_model)):
            found.append((name, weight))
    return found


def _missing(required: RequiredWeight, present: list[str], uncounted: Sequence[str]) -> Problem:
    import difflib

    nearest = difflib.get_close_matches(required.name, [name[:200] for name in present[:5000]])
    hint = f"nearest: {display.listing(nearest)}" if nearest else f"its weights: {display.listing(present) or 'none'}"
    details = (hint, *(f"not all weights are known: {cause}" for cause in uncounted[:1]))
    return Problem(f"missing weight {required.name}", required.name, details, location=required.location)


def _compare(required: RequiredWeight, name: str, weight: Weight) -> Outcome:
    differences = []
    if required.dtype and dtype_names.canonical(required.dtype) != weight.dtype:
        differences.append(f"dtype {weight.dtype}, expected {required.dtype}")
    if required.shape is not None:
        # A stored tensor has no dynamic sizes, so null can only mean any.
        shape = ["*" if size is None else size for size in required.shape]
        if not shape_fits(weight.shape, shape):
            differences.append(f"shape {display.shape(weight.shape)}, expected {display.shape(required.shape)}")
    for difference in differences:
        yield Problem(f"weight {display.shorten(name)} has {difference}", name, location=required.location)
