"""This module puts what the rules measured, such as scores, into a model's result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from modelgate.core.results.check import ModelResult, ScoreLimit
from modelgate.rules.rule import Scored, Timed

if TYPE_CHECKING:
    from modelgate.core.results.diff import Behaviour


def with_measured(result: ModelResult, measured: Sequence[Behaviour | Scored | Timed]) -> ModelResult:
    for item in measured:
        if isinstance(item, Scored):
            limit = stricter(result.score_limits.get(item.name), item.limit)
            scores = {item.name: item.change} if item.change.old is not None or item.name not in result.scores else {}
            result = replace(
                result, scores={**result.scores, **scores}, score_limits={**result.score_limits, item.name: limit}
            )
        elif isinstance(item, Timed):
            result = replace(result, slowdown=item.slowdown, slowdown_limit=item.limit)
    runs = [item for item in measured if not isinstance(item, Scored | Timed)]
    return replace(result, behaviour=_fullest(runs)) if runs else result


def stricter(one: ScoreLimit | None, other: ScoreLimit) -> ScoreLimit:
    """Returns, of two limits on one score, the one to show."""
    return one if one and one.status != "pass" else other


def _fullest(found: Sequence[Behaviour]) -> tuple[Behaviour, ...]:
    """Keeps one output comparison for each model that this one was run against: the most detailed."""
    ranked = sorted(found, key=lambda run: (bool(run.explanation or run.diverges_at), len(run.outputs)))
    by_other = {run.against: run for run in ranked}
    return tuple(run for against, run in by_other.items() if against or len(by_other) == 1)
