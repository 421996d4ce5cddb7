"""A model's figures over its history."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from modelgate.core.results.base import Result
from modelgate.core.results.metrics import Metrics


@dataclass(frozen=True)
class Revision:
    """The model as one commit has it."""

    commit: str
    # In ISO 8601, when it was committed.
    date: str
    subject: str
    path: str
    # Of a version that could not be read, at most `file_bytes`.
    metrics: Metrics
    format: str | None = None
    incomplete: Mapping[str, str] = field(default_factory=dict)
    # Why it could not be read, with the remedy.
    error: str | None = None
    # The commit's tags, in a log of tags.
    tag: str | None = None
    # Those of its measurements that the rule `scores` names, unless they are stale.
    scores: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """How much a metric grew at one commit, over the revision before it."""

    commit: str
    amount: float


@dataclass(frozen=True)
class LogResult(Result):
    kind: ClassVar[str] = "log"

    path: str
    # Newest first.
    revisions: tuple[Revision, ...]
    # By metric: today's limits, and the step that added most.
    budgets: Mapping[str, float] = field(default_factory=dict)
    largest_steps: Mapping[str, Step] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # By score, today's `min` or `max`.
    score_limits: Mapping[str, float] = field(default_factory=dict)
