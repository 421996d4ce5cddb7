"""One `max-*` rule for each metric."""

from functools import partial

from modelgate.analysis import metrics
from modelgate.analysis.metrics import METRICS, Metric
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.options.kinds import AMOUNTS, PERMISSION, Option
from modelgate.core.options.units import unit_of
from modelgate.core.results.check import Budget
from modelgate.rules.rule import Note, Outcome, Problem, Rule, Target, wanting

ALLOW_INCOMPLETE = Option(
    "allow-incomplete", PERMISSION, "Accept a lower bound that is within the limit.", default=False
)
_DOCS = """Limits {definition}.

## Why
{why}

## Fix
Shrink what the finding lists as largest (`modelgate advise MODEL` has suggestions), or raise the limit.
A value equal to its limit passes. A figure that is only a lower bound is unchecked, and the finding says how to
complete it.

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


def over_limit(actual: int, limit: int, unit: str, written_in: str) -> str:
    # Rounded sizes could look equal, or fail to add up.
    now, most = display.beside_limit(actual, unit, written_in), display.limit(limit, unit, written_in)
    excess = display.beside_limit(actual - limit, unit, written_in)
    if unit == "bytes" and actual - limit < actual / 100:
        now, excess = display.exact(actual, unit), display.exact(actual - limit, unit)
        most = f"{most} ({display.exact(limit, unit)})" if written_in else display.exact(limit, unit)
    share = f" ({display.percent(actual - limit, limit)})" if limit else ""
    return f"{now} is over the limit of {most} by {excess}{share}"


def _check(metric: Metric, target: Target, limit: int, allow_incomplete: bool) -> Outcome:
    figure = metrics.figure(target.analysis, metric.name)
    if figure.value is None:
        needs = f" ({figure.note})" if figure.note else ""
        raise NotApplicableError(f"{target.a_file} has no {metric.title} to measure{needs}")
    yield Budget(f"max-{metric.key}", metric.name, None, figure.value, limit, unit_of(limit))
    if figure.value > limit:
        largest = display.largest(figure.parts(), metric.unit)
        details = (
            largest and f"largest: {largest}",
            figure.note,
            figure.fitting and figure.fitting(limit),
            figure.incomplete and f"incomplete: {figure.incomplete}",
        )
        message = ("at least " if figure.incomplete else "") + over_limit(
            figure.value, limit, metric.unit, unit_of(limit)
        )
        yield Problem(message, None, tuple(filter(None, details)), figure.value, limit)
    elif figure.incomplete and not allow_incomplete:
        message = f"only a lower bound ({display.amount(figure.value, metric.unit)}) is known: {figure.incomplete}"
        remedy = "`allow-incomplete: true` accepts a lower bound"
        yield Problem(message, None, (remedy,), figure.value, limit, unchecked=True)
    elif figure.fitting:
        yield Note(f"max-{metric.key}: {figure.fitting(limit)}")


def _declare(metric: Metric) -> Rule:
    name = f"max-{metric.key}"
    why, example = _WHY, f"rules:\n  {name}: {'300 KB' if metric.unit == 'bytes' else '25k'}"
    if metric.name in _WITH_SETTING:
        why, setting, most = _WITH_SETTING[metric.name]
        example = f"models:\n  - path: models/\n    {setting}\n    rules: {{{name}: {most}}}"
    docs = _DOCS.format(definition=metric.definition, why=why, example=example)
    limit = Option("limit", AMOUNTS[metric.unit], "The most that passes.", required=True)
    return Rule(
        name,
        docs,
        (limit, ALLOW_INCOMPLETE),
        partial(_check, metric),
        takes_unread=metric.of_files,
        sets_up=lambda setup, **_: wanting(setup, metric.name),
    )


RULES = tuple(map(_declare, METRICS.values()))
