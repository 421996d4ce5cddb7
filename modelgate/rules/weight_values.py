"""The rules that read the weights' values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from modelgate.analysis.weights.value_scan import SMALLEST_COPY, scan
from modelgate.core import display
from modelgate.core.errors import NO_VALUES
from modelgate.core.model import Model, Weight
from modelgate.core.options import amounts
from modelgate.core.options.kinds import BYTES, Option, scalar
from modelgate.core.options.looser import if_raised
from modelgate.rules import dtype_names
from modelgate.rules.rule import Outcome, Problem, Target, needing, rule
from modelgate.rules.wording import about_weight

if TYPE_CHECKING:
    pass

_FLOAT16_MAX = 65504.0
_LARGEST = {"float16": _FLOAT16_MAX, "float8_e4m3fn": 448.0, "float8_e5m2": 57344.0}
# From here up, a constant stands for infinity.
_SENTINEL = 1e9
_ACCEPT = "`ignore: [{}]` accepts that"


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


@rule("non-finite-weights", reads_values=True, sets_up=lambda setup: needing(setup, soundness=True))
def non_finite_weights(target: Target) -> Outcome:
    """Flags weights and quantization scales that hold NaN or infinity. Reads every value.

    ## Why
    A run that diverged, or a cast that overflowed, saves and loads without complaint. One NaN then spreads to every
    output.

    ## Fix
    Go back to a checkpoint from before the loss diverged, or keep the layer in a wider type. The subject is the weight.

    Infinities pass in a mask or a bound, which is told by its pattern, by the operators that take it, or by its name.
    So does a graph's scalar that no arithmetic takes, even a NaN. By default it is only a warning in optimizer state,
    in a weight that nothing uses, for an infinite factor, and for -inf before a softmax. Values that cannot be decoded
    have their dtype as the subject, or `no-values` for a graph without its checkpoint.

    ```yaml
    rules:
      non-finite-weights: {ignore: ["*.alibi"]}
    ```
    """
    result = scan(target.analysis)
    for weight, found in result.extremes.items():
        counts = {"NaN": found.nan, "+inf": found.plus_infinity, "-inf": found.minus_infinity}
        if any(counts.values()):
            from modelgate.analysis.weights.non_finite import judge

            if (verdict := judge(target.analysis, weight, found)) != "sound":
                held = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
                advice = "use an earlier checkpoint, or a wider dtype if a cast overflowed"
                problem = about_weight(weight, f"holds {held}", (advice,), sum(counts.values()))
                yield problem._replace(doubtful=verdict == "doubtful")
    for name, scales in _scales(target.model):
        if not math.isfinite(sum(scales)):
            advice = "calibrate again, on samples for which the float model gives finite outputs"
            message = f"{display.shorten(name)} has a quantization scale that is NaN or infinite"
            yield Problem(message, name or "unnamed", (advice,), series="scales")
    yield from _unchecked(target.model, result.unmeasured)


def _scales(model: Model) -> Iterator[tuple[str, Sequence[float]]]:
    """Yields each tensor's name with its quantization scales, where those are stored as plain numbers."""
    for weight in model.weights:
        for scaling in (weight.quantization, weight.scaling):
            if scaling and not isinstance(scaling.scales, Weight):
                yield weight.name, scaling.scales
    for graph in model.graphs.values():
        activations = (tensor for tensor in graph.tensors.values() if not tensor.weight)
        yield from ((tensor.name, tensor.quantization.scales) for tensor in activations if tensor.quantization)


@rule("empty-weights", reads_values=True, sets_up=lambda setup: needing(setup, soundness=True))
def empty_weights(target: Target) -> Outcome:
    """Flags a model in which every kernel is zero, or every kernel of a stretch of the file. Reads every value.

    ## Why
    A copy or a download that only reserved the space, or a save from a worker that held no parameters, gives a file of
    the right size that loads. Its outputs do not depend on its inputs.

    ## Fix
    Copy or save the model again. The subject is `all`, or the first kernel of the stretch.

    A stretch is three kernels in a row, or two that hold a tenth of all the kernels' bytes. One zero tensor is usual,
    and so are zero biases, caches and optimizer state. Layers that start at zero, as LoRA's second factor does, count
    only in an adapter that has nothing else.

    ```yaml
    rules:
      empty-weights: {ignore: ["pooler.*"]}
    ```
    """
    result = scan(target.analysis)
    if any(len(weight.shape) > 1 for weight in result.zero):
        from modelgate.analysis.weights.empty import empty_stretches

        for kernels, extent in empty_stretches(target.analysis, result.zero):
            first, last = (display.shorten(weight.name) for weight in (kernels[0], kernels[-1]))
            message = {
                "model": f"every kernel is zero ({first}{f' and {len(kernels) - 1:,} more' if kernels[1:] else ''})",
                "adapter": f"every lora_B is zero, as before training, so the adapter changes nothing ({first})",
                "stretch": f"{len(kernels):,} kernels in a row are zero, from {first} to {last}",
            }[extent]
            advice = "copy or save the model again, with all its parameters gathered"
            yield Problem(message, kernels[0].name if extent == "stretch" else "all", (advice,), len(kernels))
    yield from _unchecked(target.model, {weight: NO_VALUES for weight in target.model.weights if not weight.values})


def _magnitude(text: str) -> float:
    if largest := _LARGEST.get(dtype_names.canonical(text)):
        return largest
    for parse in (float, amounts.count):
        with suppress(ValueError):
            if 0 <= (value := float(parse(text))) < math.inf:
                return value
    raise ValueError(f"`{text}` is not a magnitude. Write it like 448, 1e4 or float16")


_LIMIT = scalar("a number, float16, float8_e4m3fn or float8_e5m2", _magnitude).looser_by(if_raised)


@rule(
    "weight-range",
    Option("limit", _LIMIT, "The largest magnitude; by default float16's.", default=_FLOAT16_MAX),
    reads_values=True,
    sets_up=lambda setup, limit: needing(setup, range_limit=limit),
)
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
    result, problems = scan(target.analysis), []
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
    reads_values=True,
    sets_up=lambda setup, min_bytes: needing(setup, smallest_copy=min_bytes),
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
    result, problems = scan(target.analysis), []
    for (first, *others), transposed in result.copies:
        saving = sum(weight.bytes for weight in others)
        verdict = f"is stored {len(others) + 1:,} times; once would save {display.size(saving)}"
        names = display.listing([weight.name for weight in others])
        details = (f"also as: {names}", "let the users share one" + (", through a transpose" if transposed else ""))
        problems.append(about_weight(first, verdict, details, saving))
    problems.sort(key=lambda problem: -(problem.actual or 0))
    return [*problems, *_unchecked(target.model, result.uncompared)]
