"""The rules that read the weights' values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from modelgate.analysis.weights.value_scan import SMALLEST_COPY, Scan, ScanRequest
from modelgate.core import display
from modelgate.core.model import Model, Weight
from modelgate.core.options import units
from modelgate.core.options.kinds import BYTES, Option, scalar
from modelgate.core.options.looser import if_raised
from modelgate.rules import dtype_names
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import about_weight

if TYPE_CHECKING:
    from modelgate.analysis.weights.extremes import Extremes

_FLOAT16_MAX = 65504.0
_LARGEST = {"float16": _FLOAT16_MAX, "float8_e4m3fn": 448.0, "float8_e5m2": 57344.0}
# From here up, a constant stands for infinity.
_SENTINEL = 1e9
_ACCEPT = "`ignore: [{}]` accepts that"


def _scan(target: Target) -> Scan:
    ranged, duplicate = target.enabled.get("weight-range"), target.enabled.get("duplicate-weights")
    request = ScanRequest(
        extremes=ranged is not None or "non-finite-weights" in target.enabled,
        limit=ranged["limit"] if ranged else math.inf,
        smallest_copy=duplicate["min_bytes"] if duplicate else None,
    )
    return target.analysis.once(request)


def _unchecked(model: Model, causes: Mapping[Weight, str]) -> Iterator[Problem]:
    """Yields one problem for each cause. Its subject is the dtype that cannot be decoded, or `no-values`."""
    groups: dict[tuple[str, str], list[str]] = {}
    for weight, cause in causes.items():
        groups.setdefault((weight.dtype if weight.values else "no-values", cause), []).append(weight.name)
    for (subject, cause), names in groups.items():
        message = f"{display.plural(len(names), 'weight')} not read: {cause}"
        yield Problem(message, subject, (f"weights: {display.listing(names)}", _ACCEPT.format(subject)), unchecked=True)
    for cause in model.uncounted_weights[:1]:
        subject = "hidden-weights"
        yield Problem(f"not all weights can be read: {cause}", subject, (_ACCEPT.format(subject),), unchecked=True)


def _is_lone_constant(weight: Weight) -> bool:
    return weight.params == 1 and weight.kind == "constant"


def _is_infinite_on_purpose(weight: Weight, found: Extremes) -> bool:
    is_mask = not found.plus_infinity and (found.peak == 0 or "mask" in weight.name.lower().rpartition("/")[2])
    return not found.nan and (is_mask or _is_lone_constant(weight))


@rule("non-finite-weights")
def non_finite_weights(target: Target) -> Outcome:
    """Flags weights that hold NaN or infinity. Reads every float value.

    ## Why
    A run that diverged, or a cast that overflowed, saves and loads without complaint. One NaN then spreads to every
    output.

    ## Fix
    Go back to a checkpoint from before the loss diverged, or keep the layer in a wider type. The subject is the weight.

    Not flagged: an attention mask, which is a tensor of only zeros and -inf, or one named `mask` that holds -inf; and a
    graph's scalar infinity, as in a clip without a bound. NaN is always flagged. Values that cannot be decoded are
    unchecked, with their dtype as the subject, or `no-values` for a graph without its checkpoint.

    ```yaml
    rules:
      non-finite-weights: {ignore: ["*.alibi"]}
    ```
    """
    result, problems = _scan(target), []
    for weight, found in result.extremes.items():
        counts = {"NaN": found.nan, "+inf": found.plus_infinity, "-inf": found.minus_infinity}
        if any(counts.values()) and not _is_infinite_on_purpose(weight, found):
            held = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
            advice = "use an earlier checkpoint, or a wider dtype if a cast overflowed"
            problems.append(about_weight(weight, f"holds {held}", (advice,), sum(counts.values())))
    return [*problems, *_unchecked(target.model, result.unmeasured)]


def _magnitude(text: str) -> float:
    if largest := _LARGEST.get(dtype_names.canonical(text)):
        return largest
    for parse in (float, units.count):
        with suppress(ValueError):
            if 0 <= (value := float(parse(text))) < math.inf:
                return value
    raise ValueError(f"`{text}` is not a magnitude. Write it like 448, 1e4 or float16")


_LIMIT = scalar("a number, float16, float8_e4m3fn or float8_e5m2", _magnitude).looser_by(if_raised)


@rule("weight-range", Option("limit", _LIMIT, "The largest magnitude; by default float16's.", default=_FLOAT16_MAX))
def weight_range(target: Target, limit: float) -> Outcome:
    """Limits the magnitude of float weights, by default to float16's 65,504. Reads every float value.

    ## Why
    GPU delegates, NPUs and inference servers cast float32 and bfloat16 weights to float16. What does not fit becomes
    infinity, and the outputs NaN.

    ## Fix
    Rescale the layer, fold the batch normalization, or keep the layer in a wider type on the target. The subject is the
    weight.

    Not flagged: stand-ins for infinity of 1e9 and more, in a graph's scalar or as the negative values of a mask that is
    otherwise zero; integers; and optimizer state. Infinity itself is left to `non-finite-weights`.

    ```yaml
    rules:
      weight-range: float8_e4m3fn  # 448
    ```
    """
    result, problems = _scan(target), []
    for weight, found in sorted(result.extremes.items(), key=lambda item: -item[1].peak):
        is_sentinel = found.peak >= _SENTINEL and (_is_lone_constant(weight) or not (found.above or found.has_ordinary))
        if found.peak > limit and weight.role != "optimizer" and not is_sentinel:
            verdict = f"reaches a magnitude of {found.peak:,.8g}, over the limit of {limit:,.8g}"
            count = display.plural(found.above + found.below, "value")
            advice = f"{count} over; rescale the layer, or run it in a wider dtype"
            problems.append(about_weight(weight, verdict, (advice,), found.peak, limit))
    return [*problems, *_unchecked(target.model, result.unmeasured)]


@rule(
    "duplicate-weights",
    Option("min-bytes", BYTES, "Pass over smaller weights; by default 128 B.", default=SMALLEST_COPY),
)
def duplicate_weights(target: Target, min_bytes: int) -> Outcome:
    """Flags values that are stored more than once. Reads the weights that could be equal.

    ## Why
    An export can untie tied weights, or give each branch its own copy. A language model's embedding, stored again as
    the output layer, is often a third of the file.

    ## Fix
    Store the tensor once and let every user refer to it. A matrix that is the transpose of another counts too, which is
    how ONNX exports untie an embedding. The subject is the first of the copies.

    Not flagged: weights that repeat one value, such as two zero biases; names that share one storage; and optimizer
    state.

    ```yaml
    rules:
      duplicate-weights: {min-bytes: 10 KB}
    ```
    """
    result, problems = _scan(target), []
    for (first, *others), transposed in result.copies:
        saving = sum(weight.bytes for weight in others)
        verdict = f"is stored {len(others) + 1:,} times; once would save {display.size(saving)}"
        names = display.listing([weight.name for weight in others])
        details = (f"also as: {names}", "let the users share one" + (", through a transpose" if transposed else ""))
        problems.append(about_weight(first, verdict, details, saving))
    problems.sort(key=lambda problem: -(problem.actual or 0))
    return [*problems, *_unchecked(target.model, result.uncompared)]
