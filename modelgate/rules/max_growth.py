"""The rule that limits how much a metric may grow in one change."""

import re
from typing import Any

from modelgate.analysis.analysis import Figure
from modelgate.analysis.metrics import METRICS, Metric
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.options import amounts
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import PERMISSION, Kind, Option, list_of, scalar
from modelgate.core.options.looser import Given, Ways
from modelgate.rules.rule import Limit, Note, Outcome, Problem, Target, rule, wanting


def _looser(name: str, old: Given, new: Given) -> Ways:
    if new.value is None:
        yield "limit", f"the allowance of {old} for {name} is removed"
    elif old.value and (new.value.share > old.value.share or new.value.amount > old.value.amount):
        yield "limit", f"{name} raised from {old} to {new}"


def _allowance(metric: Metric) -> Kind:
    title = f"a percentage, an amount or both, such as [5%, {metric.unit.examples[1]}]"

    def convert(text: str) -> Limit:
        if metric.unit.is_whole and re.fullmatch(r"\s*\+?0?\.\d+\s*", text):
            raise ValueError(f"`{text}` is not a whole amount. Write a percentage with its sign, like 5%")
        return (
            Limit(metric.name, 0, amounts.share(text)) if "%" in text else Limit(metric.name, metric.unit.parse(text))
        )

    parts = list_of(scalar(title, convert), title)

    def parse(node: Node) -> Limit:
        given = parts.parse(node)
        if not given:
            raise node.error(f"`{metric.key}` takes {title}.")
        amount, share = max(part.amount for part in given), max(part.share for part in given)
        return Limit(metric.name, amount, share, " or ".join(item.text for item in node.items))

    return parts._replace(parse=parse, looser=_looser)


def _allowances(**options: Any) -> list[Limit]:
    return [options[name] for name in METRICS if options[name]]


@rule(
    "max-growth",
    *(Option(metric.key, _allowance(metric), f"Growth in {metric.definition}.") for metric in METRICS.values()),
    Option("allow-incomplete", PERMISSION, "Compare lower bounds as if they were the figures.", default=False),
    scope="change",
    takes_unread=True,
    takes_pointers=True,
    total_limits=_allowances,
    sets_up=lambda setup, **options: wanting(setup, *(name for name in METRICS if options[name])),
    has_main_option=False,
    needs_one_of=tuple(metric.key for metric in METRICS.values()),
)
def max_growth(target: Target, allow_incomplete: bool, **allowances: Limit | None) -> Outcome:
    """Limits how much a model grows over its base.

    ## Why
    A model far below its budget can double unnoticed, and the change that finally crosses the limit takes the blame.

    ## Fix
    Shrink what the comparison lists as grown. If the growth is intended, run `modelgate accept`. Each key is a
    metric, and takes a percentage of the base or an amount; given both, the larger holds.

    ```yaml
    rules:
      max-growth: {file-bytes: [5%, 2 KB], macs: 10%}
    ```
    """
    asked = [(METRICS[name], allowance) for name, allowance in allowances.items() if allowance is not None]
    figures = target.compared.new.metrics
    measurable = [(metric, allowance) for metric, allowance in asked if figures.get(metric.name) is not None]
    for metric, allowance in measurable:
        yield from _check(target, metric, allowance, allow_incomplete)
    if absent := [metric.title for metric, _ in asked if figures.get(metric.name) is None]:
        raise NotApplicableError(f"the {target.model.format} format has no {' or '.join(absent)} to measure")


def _check(target: Target, metric: Metric, allowance: Limit, allow_incomplete: bool) -> Outcome:
    old, new = target.compared.old, target.compared.new
    before, after = old.metrics.get(metric.name), new.metrics[metric.name] or 0
    if metric.name in old.outdated:
        return
    if metric.on_request and not old.missing and old.measured_for.get(metric.name) != new.measured_for[metric.name]:
        yield Note(f"its {metric.title} was not compared, since the baseline lacks it at these settings; save it again")
        return
    if before is None:
        cause = old.missing or (
            f"the {old.format} format has none" if metric.name in old.metrics else "save the baseline again"
        )
        yield Problem(f"the base's {metric.title} is not known: {cause}", metric.key, unchecked=True)
        return
    sides = Figure(before, old.incomplete.get(metric.name)), Figure(after, new.incomplete.get(metric.name))
    if problem := check_growth(metric, *sides, allowance, allow_incomplete):
        yield problem


def ceiling(metric: Metric, before: float, allowance: Limit) -> float:
    """Returns the most that a figure may grow to."""
    from fractions import Fraction

    share = Fraction(before) * Fraction(str(allowance.share))
    return before + max(int(share) if metric.unit.is_whole else float(share), allowance.amount)


def check_growth(
    metric: Metric, old: Figure, new: Figure, allowance: Limit, allow_incomplete: bool, owner: str = "model"
) -> Problem | None:
    """Returns a problem if a metric grew by more than its allowance, or if its growth cannot be told; else None."""
    before, after = old.value or 0, new.value or 0
    limit = ceiling(metric, before, allowance)
    # A lower bound proves growth when it is the new figure, and the lack of it when it is the old one.
    side, cause = ("base", old.incomplete) if after > limit else (owner, new.incomplete)
    if cause and not allow_incomplete:
        message = f"only a lower bound of the {side}'s {metric.title} is known: {cause}"
        return Problem(message, metric.key, ("`allow-incomplete: true` compares lower bounds",), unchecked=True)
    if after <= limit:
        return None
    show = metric.unit.exact if after - limit < after / 100 else metric.unit.show
    share = f" ({display.percent(after - before, before)})" if before else ""
    message = (
        f"{metric.title} grew by {'at least ' if new.incomplete else ''}{show(after - before)}{share}, "
        f"from {show(before)} to {show(after)}; {allowance.written} is allowed"
    )
    return Problem(message, metric.key, actual=after, limit=limit)
