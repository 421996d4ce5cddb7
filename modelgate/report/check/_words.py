"""The wording that all of a check's report formats share. The text can hold a model's names, and is not escaped."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from modelgate.core import display
from modelgate.core.results.check import Budget, CheckResult, Finding, ModelResult, Total
from modelgate.report import changes
from modelgate.report.check._waivers import described


class TotalRow(NamedTuple):
    total: Total
    change: changes.MetricChange
    budget: Budget | None

    @property
    def name(self) -> str:
        return f"{self.total.name} (policy)" if self.total.policy else self.total.name

    @property
    def members(self) -> str:
        return display.plural(sum(member.now is not None for member in self.total.members), "model")

    def __str__(self) -> str:
        row, budget = self.change, self.budget
        figure = f"{row.old.text} -> {row.new.text}, {row.change}" if row.moved else row.new.text
        return f"{self.name}, {self.members}: {row.title} {figure}{f', of {limit(budget)} allowed' if budget else ''}"


def total_rows(result: CheckResult) -> Iterator[TotalRow]:
    for total in result.totals:
        for row in changes.metric_changes(total.base, total.now, total.now.metrics if total.now else ()):
            yield TotalRow(total, row, next((budget for budget in total.budgets if budget.metric == row.metric), None))


def remarks(result: CheckResult) -> list[str]:
    """Returns the notes that are neither findings nor errors, for a format that has no other place for them."""
    waivers = (f"waiver: {described(waiver)}" for waiver in result.waivers)
    return [*(f"total: {row}" for row in total_rows(result)), *waivers, *result.remarks]


def limit(budget: Budget) -> str:
    return changes.unit_of(budget.metric).show_limit(budget.limit, budget.written_in)


def amount(value: float, budget: Budget) -> str:
    return changes.unit_of(budget.metric).in_multiple(value, budget.written_in)


def is_breach(finding: Finding, model: ModelResult) -> bool:
    """Says whether a finding is of a figure that is over its budget, or grew more than it may."""
    is_sized = finding.rule == "max-growth" or any(budget.rule == finding.rule for budget in model.budgets)
    return is_sized and finding.kind == "violation" and finding.actual is not None and not finding.excused


def breaches(model: ModelResult) -> list[Finding]:
    return [finding for finding in model.findings if is_breach(finding, model)]


def cause(model: ModelResult) -> str | None:
    """Returns a sentence that names the change to a model, if that change broke several budgets; else None."""
    count = len(breaches(model))
    return (
        f"{model.diff.summary}. That breaks {count} budgets"
        if model.diff and model.diff.summary and count > 1
        else None
    )


def in_order(model: ModelResult) -> list[Finding]:
    """Returns a model's findings in the order to show them.

    Where one cause explains the broken budgets, they follow it at once, without each one's largest parts.
    """
    if not cause(model):
        return list(model.findings)
    brief = (replace(finding, details=finding.details[-1:] if finding.policy else ()) for finding in breaches(model))
    return [*brief, *(finding for finding in model.findings if not is_breach(finding, model))]
