"""How much a figure may grow in one change."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from modelgate.analysis.metrics import METRICS, Metric
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.options import units
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import PERMISSION, Kind, Option, list_of, scalar
from modelgate.core.options.looser import Given, Ways
from modelgate.rules.rule import Note, Outcome, Problem, Target, rule, wanting


class Allowance(NamedTuple):
    share: Fraction
    amount: int
    text: str

    def over(self, base: int) -> int:
        return max(int(base * self.share), self.amount)


def _looser(name: str, old: Given, new: Given) -> Ways:
    if new.value is None:
        yield "limit", f"the allowance of {old} for {name} is removed"
    elif old.value and (new.value.share > old.value.share or new.value.amount > old.value.amount):
        yield "limit", f"{name} raised from {old} to {new}"


def _allowance(metric: Metric) -> Kind:
    amount: Callable[[str], int] = units.size if metric.unit == "bytes" else units.count
    title = f"a percentage, an amount or both, such as [5%, {'2 KB' if metric.unit == 'bytes' else '2k'}]"

    def convert(text: str) -> Fraction | int:
        if re.fullmatch(r"\s*\+?0?\.\d+\s*", text):
            raise ValueError(f"`{text}` is not a whole amount. Write a percentage with its sign, like 5%")
        return Fraction(str(units.share(text))) if "%" in text else amount(text)

    parts = list_of(scalar(title, convert), title)

    def parse(node: Node) -> Allowance:
        given = parts.parse(node)
        if not given:
            raise node.error(f"`{metric.key}` takes {title}.")
        share = max((each for each in given if isinstance(each, Fraction)), default=Fraction(0))
        most = max((each for each in given if isinstance(each, int)), default=0)
        return Allowance(share, most, " or ".join(item.text for item in node.items))

    return parts._replace(parse=parse, looser=_looser)


@rule(
    "max-growth",
    *(Option(metric.key, _allowance(metric), f"Growth in {metric.definition}.") for metric in METRICS.values()),
    Option("allow-incomplete", PERMISSION, "Compare lower bounds as if they were the figures.", default=False),
    scope="change",
    takes_unread=True,
    sets_up=lambda setup, **options: wanting(setup, *(name for name in METRICS if options[name])),
    has_main_option=False,
    needs_one_of=tuple(metric.key for metric in METRICS.values()),
)
def max_growth(target: Target, allow_incomplete: bool, **allowances: Allowance | None) -> Outcome:
    """Limits how much a model grows over its base.

    ## Why
    A model far below its budget can double unnoticed, and the change that finally crosses the limit takes the blame.

    ## Fix
    Shrink what the comparison lists as grown. If the growth is intended, put the `accept:` line of the report in the
    config. Each key is a metric, and takes a percentage of the base or an amount; given both, the larger holds.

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


def _check(target: Target, metric: Metric, allowance: Allowance, allow_incomplete: bool) -> Outcome:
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
    limit = before + allowance.over(before)
    # A lower bound proves growth when it is the new figure, and the lack of it when it is the old one.
    unsure = (old if after > limit else new).incomplete.get(metric.name)
    if unsure and not allow_incomplete:
        message = (
            f"only a lower bound of the {'base' if after > limit else 'model'}'s {metric.title} is known: {unsure}"
        )
        yield Problem(message, metric.key, ("`allow-incomplete: true` compares lower bounds",), unchecked=True)
    elif after > limit:
        message = grew(metric, before, after, limit, allowance.text, is_bound=metric.name in new.incomplete)
        yield Problem(message, metric.key, actual=after, limit=limit)


def grew(metric: Metric, before: int, after: int, limit: int, allowed: str, is_bound: bool) -> str:
    show = display.exact if after - limit < after / 100 else display.amount
    share = f" ({display.percent(after - before, before)})" if before else ""
    return (
        f"{metric.title} grew by {'at least ' if is_bound else ''}{show(after - before, metric.unit)}{share}, "
        f"from {show(before, metric.unit)} to {show(after, metric.unit)}; {allowed} is allowed"
    )
