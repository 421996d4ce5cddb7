"""Finds the old and the new value of each score that a rule names: in the measurements, or by running the model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from modelgate.analysis import measurements
from modelgate.analysis.compare.snapshot import Measurements, SavedScores
from modelgate.core import display
from modelgate.core.errors import NotApplicableError, PluginError, ReadError, RunError
from modelgate.core.options import amounts, globs
from modelgate.rules.rule import PluginScore, Problem, Target
from modelgate.rules.trials import trial_of
from modelgate.rules.wording import about_error
from modelgate.sources.paths import join, parent, seen_from

if TYPE_CHECKING:
    from modelgate.analysis.behaviour.trial import Measured, Trial

_EVALUATE = f"Evaluate this model, and record its digest as `{measurements.DIGEST_KEY}`: `inspect --digest` prints it."
_SAVE_AGAIN = "Save the baseline again with this config, or compare with a commit: `--base REV`."


class Asked(NamedTuple):
    # A glob for the output to score.
    output: str | None
    # Whether a limit depends on the base's value.
    needs_old: bool


class Value(NamedTuple):
    """One score of a model and of its base, with the reason where either is not known."""

    new: float | None = None
    old: float | None = None
    # An `unchecked` problem if the new value is missing, or the old one should be known and is not.
    problem: Problem | None = None
    # Why the base has no such score, where that is nobody's fault.
    no_old: str | None = None
    is_share: bool = False
    # For a score from samples: the run, and the output that was scored.
    measured: Measured | None = None
    output: str | None = None


def find(target: Target, asked: Mapping[str, Asked]) -> dict[str, Value]:
    try:
        own = _own_measurements(target)
    except ReadError as error:
        return dict.fromkeys(asked, Value(problem=about_error(target, error)))
    listed = [name for name in asked if own and name in own.numbers]
    found = dict(_of_measurements(target, own, listed)) if own and listed else {}
    if rest := {name: asked[name] for name in asked if name not in found}:
        found |= _of_samples(target, rest, own)
    return {name: found[name] for name in asked}


def to_save(target: Target, asked: Mapping[str, Asked]) -> SavedScores | None:
    """Returns those of the scores that come from running the model, for a baseline."""
    with suppress(NotApplicableError):
        found = find(target, asked).items()
        values = {_key(name, asked[name]): it.new for name, it in found if it.measured and it.new is not None}
        return SavedScores(trial_of(target).samples_digest(), values) if values else None
    return None


def _key(name: str, asked: Asked) -> str:
    return f"{name} {asked.output}" if asked.output else name


def _own_measurements(target: Target) -> Measurements | None:
    path = target.options.get("measurements")
    return measurements.read(target.analysis.tree, path) if path else None


def _of_measurements(target: Target, own: Measurements, names: list[str]) -> Iterator[tuple[str, Value]]:
    old, no_old = _base_measurements(target)
    stale = measurements.of_another_model(own, target.analysis.tree, target.model.files)
    if own.only_repeat(old) and not target.has_same_files:
        stale = "the model changed, and it did not"
    if stale:
        problem = Problem(f"{target.options['measurements']} is stale: {stale}. {_EVALUATE}", unchecked=True)
        yield from ((name, Value(problem=problem)) for name in names)
        return
    for name in names:
        before = old.numbers.get(name) if old and not no_old else None
        lacking = no_old or (f"the base's measurements have no {name}" if old and before is None else None)
        yield name, Value(own.numbers[name], before, no_old=lacking)


def _base_measurements(target: Target) -> tuple[Measurements | None, str | None]:
    """Returns the base's measurements, and why they are not to be compared with.

    A fault in them only skips the comparison, since it must not block the change that repairs it.
    """
    if target.comparison is None:
        return None, None
    base, path = target.comparison.old, target.options["measurements"]
    if base.origin is None:
        return base.measurements, None if base.measurements else base.missing or "the baseline has no measurements"
    tree = base.origin.tree
    # A base in another folder keeps its own numbers beside it.
    beside = join(parent(base.origin.model.path), seen_from(path, parent(target.model.path)))
    if (place := next((place for place in (beside, path) if tree.is_file(place)), None)) is None:
        return None, f"the base has no {path}"
    try:
        found = measurements.read(tree, place)
        stale = measurements.of_another_model(found, tree, base.origin.model.files)
    except ReadError as error:
        return None, f"the base's {place} cannot be read: {error.cause}"
    return found, stale and f"the base's {place} is of another model"


def _of_samples(target: Target, asked: Mapping[str, Asked], own: Measurements | None) -> dict[str, Value]:
    from modelgate.core.scores import SCORES

    plugins = {name: score for name in asked if (score := target.plugin_score(name))}
    found = {name: Value(problem=_unknown(target, name, own)) for name in asked if name not in {*plugins, *SCORES}}
    if "sample-labels" not in target.options:
        lacking = (name for name in asked if name not in {*plugins, *found})
        found |= {name: Value(problem=_without_labels(target, name, own)) for name in lacking}
    if not (rest := {name: asked[name] for name in asked if name not in found}):
        return found
    if not own:
        target.require_runnable()
    try:
        trial = trial_of(target, scores=[name for name in rest if name not in plugins])
        return found | dict(_scored(target, trial, rest, plugins))
    except ReadError as error:
        return found | dict.fromkeys(rest, Value(problem=about_error(target, error)))


def _unknown(target: Target, name: str, own: Measurements | None) -> Problem:
    from modelgate.core.scores import SCORES

    hint = amounts.nearest(name, [*SCORES, *(own.numbers if own else ())])
    where = f"no finite number in {target.options['measurements']}" if own else "in no file of `measurements`"
    remedy = hint.strip() or f"Those built in are {', '.join(SCORES)}."
    return Problem(f"{name} is {where}, and no score of a plugin or of modelgate. {remedy}", name, unchecked=True)


def _without_labels(target: Target, name: str, own: Measurements | None) -> Problem:
    if own:
        cause = f"{name} is no finite number in {target.options['measurements']}, and there are no labels to compute it"
        return Problem(f"{cause}.{amounts.nearest(name, list(own.numbers))}", name, unchecked=True)
    target.require_runnable()
    remedy = "Give its `models` entry `sample-labels`, or your own numbers as `measurements`."
    return about_error(target, RunError(target.model.path, "it has no labels", remedy))


def _scored(
    target: Target, trial: Trial, asked: Mapping[str, Asked], plugins: Mapping[str, PluginScore]
) -> Iterator[tuple[str, Value]]:
    base = target.comparison.old if target.comparison else None
    saved = base.scores.values if base and base.scores and base.scores.digest == trial.samples_digest() else {}
    unsaved = [name for name, it in asked.items() if _key(name, it) not in saved]
    measured, failure = None, None
    # A baseline's outputs are only those of the first samples, so they are used only where no score was saved.
    if base and (base.origin or any(asked[name].needs_old for name in unsaved)):
        try:
            measured = trial.beside_base(base)
        except ReadError as error:
            is_outdated = base.scores and not base.answers
            cause = "the baseline has no such score on these samples"
            failure = about_error(target, RunError(error.path, cause, _SAVE_AGAIN) if is_outdated else error)
    measured = measured or trial.alone()
    measured = measured._replace(arrays=cache(measured.arrays))
    for name, own in asked.items():
        value = _of_plugin(plugins[name], measured) if name in plugins else _built_in(name, own, measured)
        value = value._replace(old=saved.get(_key(name, own), value.old), measured=measured)
        if base and own.needs_old and value.old is None and not value.problem:
            message = f"the base's outputs do not fit the labels, so the change in {name} is not known"
            value = value._replace(problem=failure or Problem(message, name, unchecked=True))
        yield name, value


def _built_in(name: str, asked: Asked, measured: Measured) -> Value:
    from modelgate.core.scores import SCORES

    outputs = measured.behaviour.outputs
    chosen = [output for output in outputs if asked.output is None or globs.matches(output.name, asked.output)]
    if figures := next((output for output in chosen if name in output.scores), None):
        both = figures.scores[name]
        return Value(both.new, both.old, is_share=SCORES[name].is_share, output=figures.name)
    if chosen:
        message = f"no output fits the labels for {name}; check the labels' shape, and which classes they hold"
    else:
        message = f"it has no output {asked.output}; its outputs are {display.listing([it.name for it in outputs], 10)}"
    return Value(problem=Problem(message, name, unchecked=True))


def _of_plugin(score: PluginScore, measured: Measured) -> Value:
    (before, after, labels), value = measured.arrays(), Value()

    def measure(outputs: Mapping[str, object]) -> float:
        if not math.isfinite(number := score.measure(outputs, labels)):
            raise PluginError(f"it gave {number}")
        return number

    try:
        value = Value(measure(after))
        return value._replace(old=measure(before)) if before else value
    except PluginError as error:
        whose = "" if value.new is None else " of the base"
        message = f"the plugin {score.plugin} failed on {score.name}{whose} ({error}); mend it, or drop the score"
        return value._replace(problem=Problem(message, score.name, unchecked=True))
