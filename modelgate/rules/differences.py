"""What the rules on a changed contract share: turning its differences into problems."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from modelgate.core.errors import NotApplicableError
from modelgate.rules.rule import Problem, Target

if TYPE_CHECKING:
    from modelgate.analysis.contract.difference import Difference, Kind


def problems(target: Target, kind: Kind) -> Iterator[Problem]:
    """Yields a problem for each breaking or doubtful difference of one kind between a model and its base."""
    return map(problem, of_kind(target, kind))


def of_kind(target: Target, kind: Kind) -> Iterator[Difference]:
    comparison = target.compared
    if comparison.old.missing or not comparison.old.traits.is_read:
        # `interface-change` fails a base that is missing, so that one cause gives one finding.
        raise NotApplicableError("its base was not read")
    for difference in comparison.differences:
        if difference.kind == kind and difference.effect != "harmless":
            yield difference


def problem(difference: Difference) -> Problem:
    change = difference.change
    return Problem(
        difference.message or str(change),
        change.subject,
        difference.details,
        of_companion=difference.of_companion,
        group=change.group,
        doubtful=difference.effect == "doubtful",
    )
