"""Rules on a model's outputs. Each runs the model, in its own runtime, on the entry's samples."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from modelgate.core import display
from modelgate.core.activations import RANDOM
from modelgate.core.dependency import Dependency
from modelgate.core.errors import ReadError, RefusedRunError
from modelgate.core.options.kinds import FLAG, NAME_GLOBS, NUMBER, PART, SHARE, Option
from modelgate.core.options.looser import if_lowered, if_raised, if_turned_on
from modelgate.core.results.check import Skipped
from modelgate.rules.rule import PATH, Outcome, Problem, Target, rule
from modelgate.rules.trials import SLACK, reasons, trial_of
from modelgate.rules.wording import about_error

if TYPE_CHECKING:
    from modelgate.analysis.behaviour.trial import Measured, Trial
    from modelgate.core.results.diff import OutputFigures

_LIMITS = (
    Option("max-abs-error", NUMBER.looser_by(if_raised), "The largest difference of any element."),
    Option("max-relative-error", SHARE, "The norm of the differences, over that of the other's outputs."),
    Option("min-cosine", NUMBER.looser_by(if_lowered), "The least cosine between the two outputs of any sample."),
    Option("min-top1-agreement", PART.looser_by(if_lowered), "The share of positions at which both choose alike."),
    Option("outputs", NAME_GLOBS, "The outputs to compare; by default, all."),
)


@rule("runs", needs="runtime")
def runs(target: Target) -> Outcome:
    """Requires that the model loads and runs in its runtime, with outputs that are finite and vary with the input.

    ## Why
    A file can be well formed and within every budget, and still be refused by the runtime, or answer NaN, or give the
    same answer to everything.

    ## Fix
    The finding has the runtime's own words. Without `sample-inputs`, the model is run on random inputs; if it needs
    real ones to answer at all, give it some. See [Behaviour](behaviour.md).

    ```yaml
    rules:
      runs: error
    ```
    """
    from modelgate.analysis.behaviour.trial import NotFiniteError

    try:
        trial = trial_of(target, RANDOM)
        yield trial.alone().behaviour
        # Random rows may all reach the same leaves of a sound forest.
        is_on_samples = target.options.get("sample-inputs", RANDOM) != RANDOM
        varies = trial.varies() if (is_on_samples if target.model.tabular else target.model.inputs) else True
    except ReadError as error:
        yield about_error(target, error, unchecked=not isinstance(error, RefusedRunError | NotFiniteError))
        return
    if varies is None:
        yield Problem(
            "its samples are all alike, so a constant output would not show; give two that differ", unchecked=True
        )
    elif not varies:
        yield Problem(
            "its output is constant: every sample gets the same answer",
            None,
            ("check that its weights were loaded before it was exported",),
        )


@rule(
    "output-drift",
    *_LIMITS,
    Option(
        "only-if-same-weights", FLAG.looser_by(if_turned_on), "Pass over a model that was trained again.", default=False
    ),
    scope="change",
    needs="runtime",
    has_main_option=False,
    keeps_answers=lambda **_: True,
)
def output_drift(
    target: Target, outputs: Sequence[str] | None, only_if_same_weights: bool, **limits: float | None
) -> Outcome:
    """Limits how far the model's outputs move from its base's, on the samples.

    ## Why
    A sound conversion, a miscalibrated quantization and classes in another order all have the same size and interface;
    only their answers tell them apart. An honest retraining moves the outputs too: `only-if-same-weights` leaves it to
    [`runs`](#runs) and [`scores`](#scores).

    ## Fix
    The finding names the worst samples, the layer at which the two part, and the pattern if there is one. If the change
    is intended, run `modelgate accept`. With no limit set, `max-relative-error` is 5%.
    See [Behaviour](behaviour.md).

    ```yaml
    models:
      - path: models/digits.tflite
        sample-inputs: tests/digits.npz
        rules:
          output-drift: {min-top1-agreement: 98%, only-if-same-weights: true}
    ```
    """
    if only_if_same_weights:
        from modelgate.analysis.function.comparing import was_trained

        if was_trained(target.compared):
            return [Skipped("output-drift", "it has other weights than its base, so its outputs may differ")]
    return _compare(target, lambda trial: trial.beside_base(target.compared.old, outputs or ()), limits, 0.05)


@rule(
    "output-parity",
    Option("with", PATH, "Another model, or an .npz or .npy file of outputs.", required=True),
    *_LIMITS,
    needs="runtime",
    dependencies=lambda path, **options: [Dependency(options["with"], "model")],
)
def output_parity(target: Target, outputs: Sequence[str] | None, **options: Any) -> Outcome:
    """Requires the outputs of another model, of any format that runs, or those that the training code saved.

    ## Why
    A port can load, run and have the right shapes while a kernel is transposed, or a tensor is flattened in another
    order. Its twin, or the framework that it was trained in, has the right answers.

    ## Fix
    Start at the layer that the finding names. To hold an export to PyTorch, save what that gives for the samples with
    `numpy.savez`, by output name. With no limit set, `max-relative-error` is 1%. See [Behaviour](behaviour.md).

    ```yaml
    models:
      - path: android/digits.tflite
        sample-inputs: tests/digits.npz
        rules:
          output-parity: {with: export/digits.onnx, max-abs-error: 0.001}
    ```
    """
    path: str = options.pop("with")

    def measure(trial: Trial) -> Measured:
        if path.lower().endswith((".npz", ".npy")):
            return trial.beside_file(path, outputs or ())
        assert target.read_other is not None
        return trial.beside(target.read_other(path), path, outputs or ())

    return _compare(target, measure, options, 0.01)


def _compare(target: Target, measure: Callable[[Trial], Measured], limits: dict[str, Any], default: float) -> Outcome:
    if all(limit is None for limit in limits.values()):
        limits = limits | {"max_relative_error": default}
    try:
        measured = measure(trial_of(target, agreement=limits["min_top1_agreement"] is not None))
    except ReadError as error:
        yield about_error(target, error)
        return
    outputs = measured.behaviour.outputs
    failing = [(output, faults) for output in outputs if (faults := list(_faults(output, **limits)))]
    behaviour = measured.explained() if failing else measured.behaviour
    yield behaviour
    for name in measured.unread:
        message = f"{display.shorten(name)} is not an array of numbers, and was not compared; choose the `outputs`"
        yield Problem(message, name, unchecked=True)
    if (
        limits["min_top1_agreement"] is not None
        and not failing
        and all(output.top1_agreement is None for output in outputs)
    ):
        yield Problem("no output has classes to agree on; limit `max-relative-error` instead", unchecked=True)
    if failing:
        (first, faults), *others = sorted(failing, key=lambda pair: -(pair[0].relative_error or 0))
        against = "the base" if behaviour.against == "base" else behaviour.against
        message = f"against {against}, {display.shorten(first.name)} {', and '.join(words for words, _, _ in faults)}"
        also = [f"these outputs differ too: {display.listing([output.name for output, _ in others])}"] if others else []
        yield Problem(message, first.name, (*reasons(target, behaviour, first), *also), *faults[0][1:])


def _faults(
    figures: OutputFigures,
    max_abs_error: float | None,
    max_relative_error: float | None,
    min_cosine: float | None,
    min_top1_agreement: float | None,
) -> Iterator[tuple[str, float | None, float | None]]:
    if figures.problem:
        yield figures.problem, None, None
    if (agreement := figures.top1_agreement) is not None and agreement < (min_top1_agreement or 0) - SLACK:
        yield (
            f"gives the same class in only {agreement:.1%} (limit {display.exact_share(min_top1_agreement or 0)})",
            agreement,
            min_top1_agreement,
        )
    if max_relative_error is not None and (error := figures.relative_error or 0) > max_relative_error + SLACK:
        yield (
            f"differs by {100 * error:.4g}% (limit {display.exact_share(max_relative_error)})",
            error,
            max_relative_error,
        )
    if max_abs_error is not None and (error := figures.max_abs_error or 0) > max_abs_error:
        yield f"is off by up to {error:.4g} (limit {max_abs_error:g})", error, max_abs_error
    if min_cosine is not None and (cosine := figures.min_cosine) is not None and cosine < min_cosine - SLACK:
        yield f"has a cosine as low as {cosine:.6g} (limit {min_cosine:g})", cosine, min_cosine
