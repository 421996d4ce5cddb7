"""Rules on what the activations do when the model runs on the user's samples."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from modelgate.analysis.analysis import Analysis
from modelgate.core import display
from modelgate.core.activations import DEAD_SHARE, RECTIFIERS, SATURATED_SHARE, short_name
from modelgate.core.errors import ReadError
from modelgate.core.options.kinds import PART, Option
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import about_error

if TYPE_CHECKING:
    from modelgate.analysis.run.sites import Site
    from modelgate.analysis.run.tally import Observation
    from modelgate.core.results.summarize import Summary


# TFLite's quantizer gives a layer that never fired a range of 1e-6, which the kernel then fills with overflow.
_NO_RANGE = 2e-6


@rule(
    "dead-activations",
    Option("limit", PART, "The largest share of zeros that passes; 90% by default.", default=DEAD_SHARE),
    needs="graph",
)
def dead_activations(target: Target, limit: float) -> Outcome:
    """Flags a Relu, Relu6 or Softplus that is off for nearly all of the sample inputs.

    ## Why
    A layer that hardly fires costs as much as any other and passes on almost nothing. Sizes and interface do not show
    it. Too high a learning rate, a bias that ran away and wrongly scaled inputs all cause it.

    ## Fix
    Check that the samples are prepared as in training, then look at the layer with `modelgate summarize --inputs`.
    Retrain it, or `ignore` a layer that is meant to be sparse. This rule runs the model, in its own runtime, on the
    entry's `sample-inputs`.

    ```yaml
    models:
      - path: models/kws.tflite
        sample-inputs: tests/samples.npz
        rules:
          dead-activations: 90%
    ```
    """
    return _check(target, RECTIFIERS, limit, _dead)


@rule(
    "saturated-activations",
    Option("limit", PART, "The largest share of sixes that passes; 50% by default.", default=SATURATED_SHARE),
    needs="graph",
)
def saturated_activations(target: Target, limit: float) -> Outcome:
    """Flags a Relu6 that is pinned at 6 for much of the sample inputs.

    ## Why
    Whatever is above 6 comes out the same, so the layer loses what told those inputs apart. Weights that blew up cause
    it, and so do inputs on the wrong scale, such as pixels up to 255 for a model trained on 0 to 1.

    ## Fix
    Check that the samples are prepared as in training, then look at the layer with `modelgate summarize --inputs`.
    Retrain it with normalization or weight decay. This rule runs the model, in its own runtime, on the entry's
    `sample-inputs`.

    ```yaml
    models:
      - path: models/kws.tflite
        sample-inputs: tests/samples.npz
        rules:
          saturated-activations: 50%
    ```
    """
    return _check(target, ("relu6",), limit, _saturated)


def _dead(summary: Summary) -> tuple[float, str]:
    if summary.activation == "softplus":
        return summary.zeros or 0, "inputs are below 0"
    if summary.dequantized and summary.max is not None and 0 < summary.max <= _NO_RANGE:
        return 1.0, f"outputs are within {_NO_RANGE:g} of 0"
    # Inputs of exactly 0 are not below it, but a layer of zeroed weights is as dead as can be.
    return summary.output_zeros or 0, "outputs are 0"


def _saturated(summary: Summary) -> tuple[float, str]:
    return summary.output_sixes or 0, "outputs are 6"


def _sites(analysis: Analysis) -> list[Site]:
    from modelgate.analysis.run.sites import find_sites

    return [site for site in find_sites(analysis) if site.activation.function in (*RECTIFIERS, "unknown")]


@dataclass(frozen=True)
class _Run:
    """A callable that runs a model for its activations.

    It compares equal for equal samples, so that both rules share one run, or one failure.
    """

    samples: str

    def __call__(self, analysis: Analysis) -> Observation | ReadError:
        from modelgate.analysis.run.tally import observe

        try:
            return observe(analysis, analysis.once(_sites), self.samples)
        except ReadError as error:
            return error


def _check(
    target: Target, functions: tuple[str, ...], limit: float, measure: Callable[[Summary], tuple[float, str]]
) -> Iterator[Problem]:
    names = {site.name for site in target.analysis.once(_sites) if site.activation.function in (*functions, "unknown")}
    if (samples := target.options.get("sample-inputs")) is None:
        remedy = "give its `models` entry `sample-inputs: FILE.npz`, which lets modelgate run it"
        yield Problem(f"the model has no samples to run on; {remedy}", unchecked=True)
        return
    if not names and target.analysis.dialect.probe():
        return
    seen = target.analysis.once(_Run(samples))
    if isinstance(seen, ReadError):
        yield about_error(target, seen)
        return
    for hidden in seen.unobserved:
        if hidden.name in names:
            yield Problem(f"{display.shorten(hidden.name)}: {hidden.reason}", hidden.name, unchecked=True)
    for summary in (summary for summary in seen.summaries if summary.name in names):
        name, (share, what) = display.shorten(short_name(summary.name)), measure(summary)
        if share > limit:
            message = f"{name}: {_percent(share, limit)} of its {what}, over the limit of {100 * limit:g}%"
            yield Problem(message, summary.name, (_evidence(summary, seen.samples or 0),), share, limit)
        elif summary.non_finite:
            cause = f"{summary.non_finite:,} of its {summary.count:,} outputs are NaN or infinite"
            yield Problem(f"{name}: {cause}; check the samples and the weights", summary.name, unchecked=True)


def _percent(share: float, limit: float) -> str:
    """Shows a share with as many digits as it takes to differ from the limit."""
    digits = next((count for count in range(1, 9) if round(100 * share, count) != round(100 * limit, count)), 9)
    return f"{100 * share:.{digits}f}%"


def _evidence(summary: Summary, samples: int) -> str:
    found = f"{summary.activation} on {display.plural(samples, 'sample')}"
    if summary.channels and summary.dead_channels:
        return (
            f"{found}; {round(summary.dead_channels * summary.channels):,} of {summary.channels:,} channels never fired"
        )
    return found
