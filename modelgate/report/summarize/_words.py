"""The wording that `summarize`'s text and HTML reports share. It can hold a model's names, and is not escaped."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from modelgate.core import display
from modelgate.core.activations import short_name
from modelgate.core.results.summarize import SummarizeResult, Summary

SCALE = "each histogram spans its own min to max, and a bar's height is the square root of its count"


class Groups(NamedTuple):
    weights: list[Summary]
    # Step counters and the like, whose values would drown those of the weights.
    scalars: list[Summary]
    activations: list[Summary]


def groups(result: SummarizeResult) -> Groups:
    found = Groups([], [], [])
    for summary in result.summaries:
        (
            found.activations if summary.kind == "activation" else found.weights if summary.shape else found.scalars
        ).append(summary)
    return found


def facts(result: SummarizeResult) -> list[str]:
    activations = sum(summary.kind == "activation" for summary in result.summaries)
    found = [result.format]
    if result.collection != "activations":
        found.append(display.plural(len(result.summaries) - activations, "weight"))
    if result.runtime:
        samples = display.plural(result.samples or 0, "sample")
        found.append(f"{display.plural(activations, 'activation')} on {samples} in {result.runtime}")
    if result.collection not in ("all", "activations"):
        found.append(f"--collection {result.collection}")
    if result.filter:
        found.append(f"--filter {result.filter}")
    return found


def labels(activations: Sequence[Summary]) -> list[str]:
    short = [short_name(summary.name) for summary in activations]
    uses = Counter(short)
    return [label if uses[label] == 1 else summary.name for label, summary in zip(short, activations, strict=True)]


def remarks(result: SummarizeResult) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for unobserved in result.unobserved:
        by_reason.setdefault(unobserved.reason, []).append(unobserved.name)
    missed = [f"not observed: {display.listing(names, 5)}: {reason}" for reason, names in by_reason.items()]
    return missed + [f"note: {note}" for note in result.notes]


def magnitude(summary: Summary) -> float | None:
    return None if summary.min is None or summary.max is None else max(abs(summary.min), abs(summary.max))


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"


def share(value: float | None) -> str:
    if value is None:
        return ""
    return ">99.9%" if 0.9995 <= value < 1 else display.percent(value, 1)


def scalar(summary: Summary) -> str:
    if summary.value is None:
        return "not finite" if summary.count else "empty"
    return f"{summary.value:.{7 if summary.value % 1 or abs(summary.value) > 2**53 else 16}g}"


def dead_channels(summary: Summary) -> str:
    if not summary.channels:
        return ""
    return f"{round((summary.dead_channels or 0) * summary.channels):,} of {summary.channels:,}"
