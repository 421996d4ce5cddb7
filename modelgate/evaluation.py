"""Running the rules on one model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from modelgate.analysis.analysis import Analysis
from modelgate.config.settings import RuleSetting, Settings
from modelgate.core.errors import Location, NotApplicableError
from modelgate.core.options import globs
from modelgate.core.results.check import Budget, Finding, Skipped
from modelgate.rules.rule import Problem, Target

if TYPE_CHECKING:
    from modelgate.analysis.compare.comparison import Comparison

NO_BASE = "no base"


class Evaluation:
    def __init__(
        self,
        analysis: Analysis,
        settings: Settings,
        comparison: Comparison | None = None,
        no_base: str | None = NO_BASE,
    ) -> None:
        """`no_base` says why there is no comparison, and is None if that is because nothing changed."""
        self.findings: list[Finding] = []
        self.budgets: list[Budget] = []
        self.skipped: list[Skipped] = []
        # Whether each `ignore` of the config's own matched, by its rule, line and glob.
        self.ignores: dict[tuple[str, Location, str], bool] = {}
        enabled = {name: setting.arguments for name, setting in settings.rules.items()}
        self._target = Target(analysis, enabled, settings.sample_inputs, comparison)
        self._config_path, self._no_base = settings.config.path, no_base
        for setting in settings.rules.values():
            self._run(setting)
        self.findings.sort(key=lambda finding: finding.severity != "error")

    def _run(self, setting: RuleSetting) -> None:
        name = setting.rule.name
        if setting.rule.needs_base and self._target.comparison is None:
            self.skipped += [Skipped(name, self._no_base)] if self._no_base else []
            return
        outcome: list[Problem | Budget] = []
        try:
            # One at a time, to keep what a rule found before it met a part that does not apply.
            for item in setting.rule.check(self._target, **setting.arguments):
                outcome.append(item)
        except NotApplicableError as reason:
            if setting.demanded:
                outcome.append(Problem(f"{reason}; take the rule out of this model's entry", unchecked=True))
            else:
                self.skipped.append(Skipped(name, str(reason)))
                if not outcome:
                    return
        problems = [item for item in outcome if isinstance(item, Problem)]
        self.budgets += [item for item in outcome if isinstance(item, Budget)]
        self.findings += [finding(setting, problem) for problem in self._not_ignored(setting, problems)]

    def _not_ignored(self, setting: RuleSetting, problems: list[Problem]) -> Iterator[Problem]:
        subjects = {problem.subject for problem in problems if problem.subject is not None}
        ignored: set[str] = set()
        for glob in setting.ignore:
            matched = globs.select(subjects, glob.text)
            ignored |= matched
            # What a base rule ignores only shows up in some changes.
            if glob.location.file == self._config_path and not setting.rule.needs_base:
                self.ignores[setting.rule.name, glob.location, glob.text] = bool(matched)
        return (problem for problem in problems if problem.subject not in ignored)


def finding(setting: RuleSetting, problem: Problem) -> Finding:
    return Finding(
        rule=setting.rule.name,
        kind="unchecked" if problem.unchecked else "violation",
        severity=setting.severity,
        subject=problem.subject,
        message=problem.message,
        actual=problem.actual,
        limit=problem.limit,
        location=problem.location or setting.location,
        details=problem.details,
        advice=setting.advice,
    )
