"""One `max-*` rule for each metric."""

from collections.abc import Sequence
from functools import partial

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Figure
from modelgate.analysis.metrics import METRICS, Metric
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.options.amounts import multiple_of
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import PERMISSION, Option, maximum_in
from modelgate.core.results.check import Budget
from modelgate.core.units import Unit
from modelgate.rules.rule import Limit, Note, Outcome, Problem, Rule, Target, wanting

ALLOW_INCOMPLETE = Option(
    "allow-incomplete", PERMISSION, "Accept a lower bound that is within the limit.", default=False
)
_DOCS = """Limits {definition}.

## Why
{why}

## Fix
Shrink what the finding lists as largest (`modelgate advise MODEL` has suggestions), or raise the limit, as
`modelgate accept` does. A value equal to its limit passes. A figure that is only a lower bound is unchecked, and the
finding says how to complete it.

```yaml
{example}
```"""
_WHY = "A model grows a little with each change, and nobody sees it in a binary diff. A limit makes growth a decision."
_WHY_SERVING = "The cache grows with the context and the batch, so a model that loads can run out of memory in use."
# For a metric that depends on a setting of the model's entry: why it matters, the setting, and a likely limit.
_WITH_SETTING = {
    "arena_bytes": (
        "Firmware reserves a fixed arena. A model that outgrows it builds and flashes, and then fails to start.",
        "target: cortex-m4",
        "256 KiB",
    ),
    "kv_cache_bytes": (_WHY_SERVING, "context: 8192", "2 GB"),
    "serving_bytes": (_WHY_SERVING, "context: 8192", "22 GB"),
}


def over_limit(actual: float, limit: float, unit: Unit, written_in: str) -> str:
    """Returns the sentence that says by how much an amount is over its limit."""
    # Rounded sizes could look equal, or fail to add up.
    now, most = unit.in_multiple(actual, written_in), unit.show_limit(limit, written_in)
    excess = unit.in_multiple(actual - limit, written_in)
    if actual - limit < actual / 100:
        now, excess = unit.exact(actual), unit.exact(actual - limit)
        most = f"{most} ({unit.exact(limit)})" if written_in else unit.exact(limit)
    share = f" ({display.percent(actual - limit, limit)})" if limit else ""
    return f"{now} is over the limit of {most} by {excess}{share}"


def check_maximum(metric: Metric, figure: Figure, limit: Limit, allow_incomplete: bool) -> Problem | None:
    """Returns a problem if a metric is over its limit, or is only a lower bound; else None."""
    value, unit = figure.value or 0, metric.unit
    if value > limit.amount:
        largest = unit.largest(figure.parts())
        details = (
            largest and f"largest: {largest}",
            figure.note,
            figure.fitting and figure.fitting(limit.amount),
            figure.incomplete and f"incomplete: {figure.incomplete}",
        )
        message = ("at least " if figure.incomplete else "") + over_limit(value, limit.amount, unit, limit.written)
        return Problem(message, None, tuple(filter(None, details)), value, limit.amount)
    if figure.incomplete and not allow_incomplete:
        message = f"only a lower bound ({unit.show(value)}) is known: {figure.incomplete}"
        remedy = "`allow-incomplete: true` accepts a lower bound"
        return Problem(message, None, (remedy,), value, limit.amount, unchecked=True)
    return None


def _check(metric: Metric, target: Target, limit: float, allow_incomplete: bool) -> Outcome:
    figure, written = metrics.figure(target.analysis, metric.name), multiple_of(limit)
    if figure.value is None:
        needs = f" ({figure.note})" if figure.note else ""
        raise NotApplicableError(f"{target.a_file} has no {metric.title} to measure{needs}")
    yield Budget(f"max-{metric.key}", metric.name, None, figure.value, limit, written)
    if problem := check_maximum(metric, figure, Limit(metric.name, limit, written=written), allow_incomplete):
        yield problem
    elif figure.fitting:
        yield Note(f"max-{metric.key}: {figure.fitting(limit)}")


def _raised(metric: Metric, target: Target, limit: Node, problems: Sequence[Problem]) -> Node:
    return Node(metric.unit.limit_for(problems[0].actual or 0, like=limit.text), limit.location)


def _declare(metric: Metric) -> Rule:
    name = f"max-{metric.key}"
    why, example = _WHY, f"rules:\n  {name}: {metric.unit.examples[0]}"
    if metric.name in _WITH_SETTING:
        why, setting, most = _WITH_SETTING[metric.name]
        example = f"models:\n  - path: models/\n    {setting}\n    rules: {{{name}: {most}}}"
    docs = _DOCS.format(definition=metric.definition, why=why, example=example)
    limit = Option("limit", maximum_in(metric.unit), "The most that passes.", required=True)
    return Rule(
        name,
        docs,
        (limit, ALLOW_INCOMPLETE),
        partial(_check, metric),
        amend=partial(_raised, metric),
        takes_unread=metric.of_files,
        takes_pointers=metric.name == metrics.RECORDED,
        total_limits=lambda limit, **_: [Limit(metric.name, limit, written=multiple_of(limit))],
        sets_up=lambda setup, **_: wanting(setup, metric.name),
    )


RULES = tuple(map(_declare, METRICS.values()))
