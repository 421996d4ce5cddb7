"""Chooses the samples that fit a model, and the rules to run on them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from modelgate.analysis.analysis import Analysis
from modelgate.config.patterns import for_config
from modelgate.core import display
from modelgate.core.activations import RANDOM
from modelgate.core.errors import ReadError
from modelgate.core.options.document import quoted
from modelgate.sources.paths import given

if TYPE_CHECKING:
    from modelgate.core.results.diff import Behaviour

# An error has no natural scale, so its limits are shares of today's.
_ERROR_RISE, _ERROR_ROOM = "10%", 1.25


class Samples(NamedTuple):
    """What `--inputs` and `--labels` name."""

    files: Sequence[str] = ()
    labels: Sequence[str] = ()


class Running(NamedTuple):
    """The lines of a config entry that run a model."""

    settings: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    package: str | None = None
    notes: tuple[str, ...] = ()


class _Fit(NamedTuple):
    file: str
    labels: str | None
    behaviour: Behaviour
    varies: bool | None

    @property
    def score(self) -> tuple[str, float] | None:
        scores = (score for output in self.behaviour.outputs for score in output.scores.items())
        return next(((name, both.new) for name, both in scores if both.new is not None), None)


def rules_for(analysis: Analysis, offered: Samples) -> Running:
    """Runs a model on each file of samples that it takes, and returns the lines for the one that suits it best."""
    if not (offered.files and (analysis.model.graphs or analysis.format.runtime)):
        return Running()
    from modelgate.analysis.run.running import runtime_of

    errors = list[ReadError]()
    fits = [fit for file in offered.files if (fit := _fit(analysis, file, offered.labels, errors))]
    if not fits:
        return Running(notes=tuple(dict.fromkeys(f"no rule runs it: {it.cause}. {it.remedy}" for it in errors)))
    best = min(fits, key=lambda fit: (fit.file == RANDOM, not fit.score, len(fit.behaviour.notes), _badness(fit)))
    settings = [f"sample-inputs: {best.file if best.file == RANDOM else for_config(best.file, '.')}"]
    rules, notes = ["runs: error"] * bool(best.varies), []
    if not best.varies:
        notes.append("`runs` is left out, since its outputs did not vary with these samples")
    if best.labels and best.score:
        is_file = best.labels.lower().endswith(".npy")
        settings.append(f"sample-labels: {for_config(best.labels, '.') if is_file else quoted(best.labels)}")
        rules.append(f"scores: {{{best.score[0]}: {{{_limits(*best.score, best.behaviour.samples)}}}}}")
    else:
        cause = "no built-in score fits its outputs and these labels" if offered.labels else "it has no `--labels`"
        notes.append(f"nothing judges a retraining, since {cause}; see `modelgate rules scores`")
        notes += dict.fromkeys(f"{error.path}: {error.cause}" for error in errors if not offered.files[1:])
    rules.append("output-drift: {only-if-same-weights: true}")
    return Running(tuple(settings), tuple(rules), runtime_of(analysis).package, tuple(notes))


def _fit(analysis: Analysis, file: str, labels: Sequence[str], errors: list[ReadError]) -> _Fit | None:
    """Returns a model's results on a file, with the first labels that give it a score; or None if it does not run."""
    from modelgate.analysis.behaviour.trial import Trial

    found, failures = None, []
    for name in (*labels, None):
        trial = Trial(analysis, file if file == RANDOM else given(file), name)
        try:
            found = _Fit(file, name, trial.alone().behaviour, trial.varies())
        except ReadError as error:
            failures.append(error)
        if found and found.score:
            return found
    errors += failures if found else failures[-1:]
    return found


def _badness(fit: _Fit) -> float:
    """Returns a sort key that puts first the samples that a model is best at, which are likely its own."""
    from modelgate.core.scores import SCORES

    name, value = fit.score or ("", 0)
    return -value if name and SCORES[name].is_better_higher else value


def _limits(name: str, value: float, samples: int) -> str:
    from modelgate.core.scores import SCORES

    if not SCORES[name].is_share:
        return f"max: {display.score(_ERROR_ROOM * value, False).replace(',', '')}, max-rise: {_ERROR_RISE}"
    # Two honest trainings differ by about this much on so many samples.
    margin = math.ceil(100 * max(2 * math.sqrt(2 * value * (1 - value) / samples), 0.01))
    return f"min: {max(math.floor(100 * value) - 2 * margin, 0)}%, max-drop: {margin / 100:g}"
