"""The rule that limits the size of parts of a model."""

from collections.abc import Sequence
from typing import NamedTuple

from modelgate.analysis.metrics import METRICS
from modelgate.analysis.weights.names import names_by_weight
from modelgate.core import display
from modelgate.core.errors import ConfigError, Location
from modelgate.core.model import Weight
from modelgate.core.options import globs
from modelgate.core.options.amounts import multiple_of
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import BYTES, COUNT, FLAG, NAME_GLOBS, Option, list_of, record
from modelgate.core.options.looser import Given, Ways
from modelgate.core.results.check import Budget
from modelgate.rules.maximums import ALLOW_INCOMPLETE, over_limit
from modelgate.rules.rule import Outcome, Problem, Target, rule

_METRIC_OF = {"bytes": "weight_bytes", "params": "params"}


class WeightBudget(NamedTuple):
    match: tuple[str, ...]
    each: bool
    # The limits, by the attribute of a weight that each applies to.
    limits: dict[str, int]
    location: Location


def _budget(
    location: Location, match: tuple[str, ...], each: bool, max_params: int | None, max_bytes: int | None
) -> WeightBudget:
    limits = {name: limit for name, limit in (("params", max_params), ("bytes", max_bytes)) if limit is not None}
    if not limits:
        raise ConfigError(location, "a budget needs `max-params` or `max-bytes`.")
    return WeightBudget(match, each, limits, location)


_BUDGET = record(
    "a budget",
    (
        Option("match", NAME_GLOBS, "The weights that it covers.", required=True),
        Option("each", FLAG, "Limit each of them, not their sum.", default=False),
        Option("max-params", COUNT, "The most elements that pass."),
        Option("max-bytes", BYTES, "The most bytes that pass."),
    ),
    _budget,
)


def _looser(name: str, old: Given, new: Given) -> Ways:
    for budget, node in old.items:
        label = ("each of " if budget.each else "") + ", ".join(budget.match)
        same = [item for item in new.items if (item[0].match, item[0].each) == (budget.match, budget.each)]
        for amount, limit in budget.limits.items():
            key = f"max-{amount}"
            now = [(other.limits[amount], given.fields[key].text) for other, given in same if amount in other.limits]
            if not now:
                yield "limit", f"{key} of {node.fields[key].text} for {label} is removed"
            elif min(now)[0] > limit:
                yield "limit", f"{key} for {label} raised from {node.fields[key].text} to {min(now)[1]}"


def _raised(target: Target, budgets: Node, problems: Sequence[Problem]) -> Node | None:
    """Returns the budgets with each broken limit raised, or None if a glob matches no weight."""
    if any(problem.actual is None for problem in problems):
        return None
    raised = []
    for node in budgets.items:
        budget = _BUDGET.parse(node)
        for attribute, limit in budget.limits.items():
            weights = {weight for glob in budget.match for weight in _matching(target, glob)}
            amounts = [getattr(weight, attribute) for weight in weights]
            actual, key = max(amounts, default=0) if budget.each else sum(amounts), f"max-{attribute}"
            if actual > limit:
                unit = METRICS[_METRIC_OF[attribute]].unit
                node = node.with_field(key, unit.limit_for(actual, like=node.fields[key].text))
        raised.append(node)
    return budgets._replace(value=raised) if isinstance(budgets.value, list) else raised[0]


@rule(
    "weight-budgets",
    Option(
        "budgets",
        list_of(_BUDGET).looser_by(_looser),
        "Each has `match`, `max-params` or `max-bytes`, and `each`.",
        required=True,
    ),
    ALLOW_INCOMPLETE,
    amend=_raised,
)
def weight_budgets(target: Target, budgets: Sequence[WeightBudget], allow_incomplete: bool) -> Outcome:
    """Limits the sum of the weights that match a glob, or each of them.

    ## Why
    One total hides a layer that doubled while another shrank, and some targets cap the size of a single tensor.

    ## Fix
    Shrink the weights that the finding names, or raise the budget. A weight matches by its name, by a `;`-joined part
    of it, or by the name of an operator that uses it. A glob that matches nothing fails, so that a renamed layer cannot
    escape its budget.

    ```yaml
    rules:
      weight-budgets:
        - {match: "encoder/*", max-params: 12k}
        - {match: "*", each: true, max-bytes: 16 KiB}
    ```
    """
    names = target.analysis.once(names_by_weight)
    if target.model.uncounted_weights and not allow_incomplete:
        yield Problem(f"not all weights are known: {target.model.uncounted_weights[0]}", unchecked=True)
    for budget in budgets:
        matched: dict[Weight, None] = {}
        for glob in budget.match:
            found = _matching(target, glob)
            matched.update(dict.fromkeys(found))
            if not found:
                some = display.listing([weight.name for weight in names]) or "none"
                yield Problem(f"no weight matches {glob}", glob, (f"its weights: {some}",), location=budget.location)
        if matched:
            for attribute, limit in budget.limits.items():
                yield from _measure(budget, [(w.name, getattr(w, attribute)) for w in matched], attribute, limit)


def _matching(target: Target, glob: str) -> list[Weight]:
    names = target.analysis.once(names_by_weight)
    return [weight for weight, own in names.items() if any(globs.matches(name, glob) for name in own)]


def _measure(budget: WeightBudget, parts: list[tuple[str, int]], attribute: str, limit: int) -> Outcome:
    label = ", ".join(budget.match)
    metric = _METRIC_OF[attribute]
    unit = METRICS[metric].unit
    totals = parts if budget.each else [(label, sum(amount for _, amount in parts))]
    yield Budget("weight-budgets", metric, label, max(amount for _, amount in totals), limit, multiple_of(limit))
    details = () if budget.each else (f"largest: {unit.largest(parts)}",)
    for subject, actual in sorted(totals, key=lambda total: -total[1]):
        if actual > limit:
            what = display.shorten(subject) + ("" if attribute == "bytes" else " params")
            message = f"{what}: {over_limit(actual, limit, unit, multiple_of(limit))}"
            yield Problem(message, subject, details, actual, limit, location=budget.location)
