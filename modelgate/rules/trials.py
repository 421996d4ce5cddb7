"""What the rules that run a model share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from modelgate.analysis.analysis import Analysis
from modelgate.core.errors import RunError
from modelgate.rules.rule import Target

if TYPE_CHECKING:
    from modelgate.analysis.behaviour.trial import Trial
    from modelgate.core.results.diff import Behaviour, OutputFigures

# Rounding must not fail a figure that equals its limit.
SLACK = 1e-12


def trial_of(target: Target, default: str | None = None, scores: Sequence[str] = (), agreement: bool = False) -> Trial:
    """Returns the model with its entry's samples, or else with `default`. Raises RunError if it has neither."""
    from modelgate.analysis.behaviour.trial import Trial, Wanted

    if (source := target.options.get("sample-inputs", default)) is None:
        remedy = "Give its `models` entry `sample-inputs: FILE.npz`, or `sample-inputs: random`."
        raise RunError(target.model.path, "it has no samples to run on", remedy)
    return Trial(target.analysis, source, target.options.get("sample-labels"), wanted=Wanted(scores, agreement))


def _explained_against(analysis: Analysis) -> set[str | None]:
    return set()


def reasons(target: Target, behaviour: Behaviour, figures: OutputFigures | None) -> Iterator[str]:
    """Yields the lines that explain why outputs differ. Of several rules that one cause breaks, the first has them."""
    if behaviour.against not in (told := target.analysis.once(_explained_against)):
        told.add(behaviour.against)
        yield from behaviour.reasons
    if figures and figures.worst_samples:
        yield f"worst samples, counted from 0: {', '.join(map(str, figures.worst_samples))}"
