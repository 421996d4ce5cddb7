"""Rules on how good a model is: a score from its samples and labels, from a plugin, or from the team's own numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from modelgate.core import display
from modelgate.core.errors import Location
from modelgate.core.options import amounts
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import NUMBER, PART, TEXT, Option, map_of, record
from modelgate.core.options.looser import Given, Ways, if_lowered
from modelgate.core.results.check import ScoreLimit, Skipped
from modelgate.rules.rule import Outcome, Problem, Scored, Target, rule
from modelgate.rules.trials import SLACK, reasons

if TYPE_CHECKING:
    from modelgate.analysis.compare.snapshot import SavedScores
    from modelgate.rules.score_values import Asked, Value


class Bound(NamedTuple):
    amount: float
    text: str
    # Whether it is a percentage, which in a limit on a change is a share of the base's value.
    is_share: bool = False

    def of(self, base: float) -> float:
        return self.amount * abs(base) if self.is_share else self.amount


class Limits(NamedTuple):
    # By the option's name, as the config spells it.
    bounds: Mapping[str, Bound]
    output: str | None = None


def _bound(node: Node) -> Bound:
    text = node.text.strip()
    if not text.endswith("%"):
        return Bound(NUMBER.parse(node), text)
    try:
        return Bound(amounts.share(text), text, is_share=True)
    except ValueError as error:
        raise node.error(f"{error}.") from error


def _limits(location: Location, output: str | None, **given: Bound | None) -> Limits:
    bounds = {name.replace("_", "-"): bound for name, bound in given.items() if bound}
    if not bounds:
        raise Node(None, location).error("a score needs a limit: `min`, `max`, `max-drop` or `max-rise`.")
    return Limits(bounds, output)


def _looser(name: str, old: Given, new: Given) -> Ways:
    for score, before in (old.value or {}).items():
        after = (new.value or {}).get(score, Limits({}, before.output))
        if after.output != before.output:
            yield "option", f"{score} is now of the output {after.output or 'that fits first'}"
        for option, was in before.bounds.items():
            if (now := after.bounds.get(option)) is None:
                yield "limit", f"{score} no longer has {option} {was.text}"
            elif option in _ON_CHANGE and now.is_share != was.is_share:
                yield "limit", f"{option} of {score} changed from {was.text} to {now.text}"
            elif now.amount < was.amount if option == "min" else now.amount > was.amount:
                yield (
                    "limit",
                    f"{option} of {score} {'lowered' if option == 'min' else 'raised'} from {was.text} to {now.text}",
                )


_TITLE = "a number or a percentage"
_BOUND = NUMBER._replace(title=_TITLE, schema={**NUMBER.schema, "title": _TITLE}, parse=_bound)
_ON_CHANGE = ("max-drop", "max-rise")
_LIMITS = record(
    "a score's limits",
    [
        Option("min", _BOUND, "The least value that passes."),
        Option("max", _BOUND, "The largest value that passes."),
        Option("max-drop", _BOUND, "The largest fall: an amount, or a percentage of the base's value."),
        Option("max-rise", _BOUND, "The largest rise: an amount, or a percentage of the base's value."),
        Option("output", TEXT, "The output to score; by default the first that fits the labels."),
    ],
    _limits,
)


def _asked(limits: Mapping[str, Limits]) -> dict[str, Asked]:
    from modelgate.rules.score_values import Asked

    return {name: Asked(own.output, not own.bounds.keys().isdisjoint(_ON_CHANGE)) for name, own in limits.items()}


def _to_save(target: Target, limits: Mapping[str, Limits]) -> SavedScores | None:
    from modelgate.rules import score_values

    return score_values.to_save(target, _asked(limits))


@rule(
    "scores",
    Option(
        "limits",
        map_of(_LIMITS, "limits by score").looser_by(_looser),
        "By score: `min`, `max`, `max-drop`, `max-rise` and `output`. The scores may also stand beside the options.",
        required=True,
    ),
    entry_key="^(?!(limits|severity|ignore|message|formats)$)",
    takes_unread=True,
    keeps_scores=_to_save,
)
def scores(target: Target, limits: Mapping[str, Limits]) -> Outcome:
    """Limits a model's scores, and how far they move from its base's.

    ## Why
    A model that was trained again answers otherwise than its base, and may be as good or much worse. Only scores tell.

    ## Fix
    Check that the samples are prepared as in training, then the training itself. A name is looked for in the entry's
    `measurements`, then among the plugins' scores, then among the built-in ones. See [Scores](behaviour.md#scores).

    ```yaml
    models:
      - path: android/segmenter.tflite
        sample-inputs: tests/street.npz
        sample-labels: masks
        measurements: eval/segmenter.json
        rules:
          scores:
            iou: {min: 0.8, max-drop: 0.02}
            latency_ms.pixel8: {max: 15, max-rise: 10%}
    ```
    """
    return _check(target, "scores", limits)


def _as_scores(limit: float | None, max_drop: float | None) -> dict[str, Limits]:
    given = (("min", limit), ("max-drop", max_drop))
    return {"accuracy": Limits({name: Bound(it, display.exact_share(it)) for name, it in given if it is not None})}


@rule(
    "min-accuracy",
    Option("limit", PART.looser_by(if_lowered), "The least top-1 accuracy that passes."),
    Option("max-drop", PART, "The largest fall from the base's, in points."),
    needs_one_of=("limit", "max-drop"),
    takes_unread=True,
    keeps_scores=lambda target, **options: _to_save(target, _as_scores(**options)),
)
def min_accuracy(target: Target, **options: Any) -> Outcome:
    """Requires a top-1 accuracy: a short way to write [`scores`](#scores) for a classifier.

    ## Why
    A model that was trained again answers otherwise than its base, and may be as good or much worse. Only labels tell.

    ## Fix
    Check that the samples are prepared as in training, then the training itself. The labels are an array of the
    samples' file, or an `.npy` file. The first output that fits them counts. See [Scores](behaviour.md#scores).

    ```yaml
    models:
      - path: models/digits.tflite
        sample-inputs: tests/digits.npz
        sample-labels: labels
        rules:
          min-accuracy: {limit: 95%, max-drop: 1%}
    ```
    """
    return _check(target, "min-accuracy", _as_scores(**options), names_output=True)


def _check(target: Target, rule_name: str, limits: Mapping[str, Limits], names_output: bool = False) -> Outcome:
    from modelgate.core.results.diff import ScoreChange
    from modelgate.rules import score_values

    asked = _asked(limits)
    absolute = [name for name, own in limits.items() if own.bounds.keys() - set(_ON_CHANGE)]
    if target.no_base and any(own.needs_old for own in asked.values()):
        yield Skipped(rule_name, f"{target.no_base}, so only its limit applies" if absolute else target.no_base)
    # Stale measurements must show even where only a change is limited, but a model is not run for nothing.
    is_all_needed = target.comparison or ("measurements" in target.options and "sample-inputs" not in target.options)
    values = score_values.find(target, asked if is_all_needed else {name: asked[name] for name in absolute})
    yield from dict.fromkeys(value.problem for value in values.values() if value.problem)
    yield from dict.fromkeys(
        Skipped(rule_name, it.no_old) for name, it in values.items() if it.no_old and asked[name].needs_old
    )
    faults = {name: list(_faults(value, limits[name].bounds)) for name, value in values.items()}
    behaviour = None
    if measured := next((value.measured for value in values.values() if value.measured), None):
        is_failing = any(faults[name] for name, value in values.items() if value.measured)
        yield (behaviour := measured.explained() if is_failing else measured.behaviour)
    for name, value in values.items():
        bounds = limits[name].bounds
        text = ", ".join(f"{option} {bound.text}" for option, bound in bounds.items())
        limit = ScoreLimit(text, "fail" if faults[name] else "unchecked" if value.problem else "pass", value.is_share)
        yield Scored(name, ScoreChange(value.old, value.new), limit)
        if faults[name] and value.new is not None:
            run = behaviour if value.measured else None
            on = f" on {display.plural(run.samples, 'sample')}" if run else ""
            words = ", and ".join(words for words, _ in faults[name])
            details = tuple(reasons(target, run, None)) if run else ()
            subject = value.output or name if names_output else name
            message = f"{display.shorten(name)} {display.score(value.new, value.is_share)}{on} {words}"
            yield Problem(message, subject, details, value.new, faults[name][0][1])


def _faults(value: Value, bounds: Mapping[str, Bound]) -> Iterator[tuple[str, float]]:
    """Yields the words for each limit that a score breaks, with the worst value that would have passed."""
    if value.new is None:
        return
    for option, sign, beyond in (("min", -1, "below"), ("max", 1, "above")):
        if (bound := bounds.get(option)) and _is_beyond(value.new, bound.amount, sign):
            yield f"is {beyond} the limit of {bound.text}", bound.amount
    for option, sign, moved in (("max-drop", -1, "down"), ("max-rise", 1, "up")):
        if (bound := bounds.get(option)) and value.old is not None:
            edge, before = value.old + sign * bound.of(value.old), display.score(value.old, value.is_share)
            if _is_beyond(value.new, edge, sign):
                yield f"is {moved} from {before}, by more than the {bound.text} allowed", edge


def _is_beyond(value: float, edge: float, sign: int) -> bool:
    return sign * (value - edge) > SLACK * max(abs(edge), 1)
