"""Running the rules on one model."""

from __future__ import annotations

from collections.abc import Iterator

from modelgate.config.settings import RuleSetting, Settings
from modelgate.options import globs
from modelgate.results.check import Budget, Finding, Location, Skipped
from modelgate.rules.rule import NotApplicableError, Problem, Target


class Evaluation:
    def __init__(self, target: Target, settings: Settings) -> None:
        self.findings: list[Finding] = []
        self.budgets: list[Budget] = []
        self.skipped: list[Skipped] = []
        # Whether each `ignore` of the config's own matched, by its rule, line and glob.
        self.ignores: dict[tuple[str, Location, str], bool] = {}
        self._target, self._config_path = target, settings.config.path
        for setting in settings.rules.values():
            self._run(setting)
        self.findings.sort(key=lambda finding: finding.severity != "error")

    def _run(self, setting: RuleSetting) -> None:
        name = setting.rule.name
        if setting.rule.needs_base:
            self.skipped.append(Skipped(name, "no base"))
            return
        try:
            outcome = list(setting.rule.check(self._target, **setting.arguments))
        except NotApplicableError as reason:
            if not setting.demanded:
                self.skipped.append(Skipped(name, str(reason)))
                return
            outcome = [Problem(f"{reason}; take the rule out of this model's entry", unchecked=True)]
        problems = [item for item in outcome if isinstance(item, Problem)]
        self.budgets += [item for item in outcome if isinstance(item, Budget)]
        self.findings += [_finding(setting, problem) for problem in self._not_ignored(setting, problems)]

    def _not_ignored(self, setting: RuleSetting, problems: list[Problem]) -> Iterator[Problem]:
        subjects = {problem.subject for problem in problems if problem.subject is not None}
        ignored: set[str] = set()
        for glob in setting.ignore:
            matched = globs.select(subjects, glob.text)
            ignored |= matched
            if glob.location.file == self._config_path:
                self.ignores[setting.rule.name, glob.location, glob.text] = bool(matched)
        return (problem for problem in problems if problem.subject not in ignored)


def _finding(setting: RuleSetting, problem: Problem) -> Finding:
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
