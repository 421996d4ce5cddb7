"""The outcome of a check. It holds all that any reporter shows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal

from modelgate.core import display
from modelgate.core.errors import Location
from modelgate.core.results.base import Result
from modelgate.core.results.metrics import Metrics, Side
from modelgate.core.version import VERSION

if TYPE_CHECKING:
    from modelgate.core.results.diff import Behaviour, DiffResult, ScoreChange

Severity = Literal["error", "warning"]
FindingKind = Literal["violation", "unchecked", "stale-ignore"]
Change = Literal["added", "removed", "renamed", "modified", "unchanged"]
Loosening = Literal["limit", "severity", "ignore", "exclude", "accept", "entry", "pack", "pin", "option", "waiver"]
# Stands in for a rule, under `--fail-on-loosened`.
LOOSENED = "loosened"
EXIT_CODES = {"pass": 0, "fail": 1, "error": 2}
# For a saved report whose verdict is worse than what it holds.
NO_CAUSE, NO_FINDING = "the report gives no cause", "it failed, and the report lists no finding"


@dataclass(frozen=True)
class Finding:
    """One problem that a rule reported, with its severity."""

    rule: str
    kind: FindingKind
    severity: Severity
    # What `ignore` matches; None for the model as a whole.
    subject: str | None
    message: str
    actual: int | float | None = None
    limit: int | float | None = None
    location: Location | None = None
    # Further lines, such as the largest contributors.
    details: tuple[str, ...] = ()
    # The rule's `message`: the team's own words.
    advice: str | None = None
    # Whether a change to a companion is its cause.
    of_companion: bool = False
    # Whether it comes from a base rule.
    of_change: bool = False
    # The name of the total that it is about.
    total: str | None = None
    # Whether it comes from `--policy`.
    policy: bool = False
    # Whether it is accepted or waived, and so passes even `--strict`.
    excused: bool = False
    # For a budget or a pin in the repository's config: the rule's value, as YAML, that `accept` would write.
    passes_with: str | None = None

    def fails(self, strict: bool) -> bool:
        return self.severity == "error" or (strict and not self.excused)

    @property
    def is_acceptable(self) -> bool:
        """Whether `modelgate accept` can lift it, by an `accept` line or by moving a budget or a pin."""
        return (self.of_change or self.passes_with is not None) and not (self.policy or self.excused)

    def from_policy(self, name: str) -> Finding:
        line = f"from the policy {name}, which this repository's config cannot lift"
        return replace(self, policy=True, details=(*self.details, line))


@dataclass(frozen=True)
class Budget:
    """A limit and how much of it is used, whether it holds or not."""

    rule: str
    metric: str
    subject: str | None
    actual: float
    limit: float
    # The unit that the config gives the limit in, such as `KiB`.
    written_in: str = ""


@dataclass(frozen=True)
class Skipped:
    """A rule that did not run for a model, and why."""

    rule: str
    reason: str


@dataclass(frozen=True)
class ScoreLimit:
    """What a rule allows of one score, and whether the score keeps to it."""

    # As the config has it: `min 80%, max-drop 0.02`.
    text: str
    status: Literal["pass", "fail", "unchecked"]
    # Whether the score reads best as a percentage.
    is_share: bool = False


@dataclass(frozen=True)
class Slowdown:
    """The time of one inference over the base's, with its confidence interval."""

    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class ModelResult:
    """The verdict on one model, with its figures, its findings and its change from the base."""

    path: str
    format: str | None
    status: Literal["pass", "fail", "error", "skipped"]
    # With the file, the cause and the remedy.
    error: str | None = None
    metrics: Metrics = field(default_factory=Metrics)
    incomplete: Mapping[str, str] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    budgets: tuple[Budget, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    findings: tuple[Finding, ...] = ()
    # None without a base. A renamed model may have changed as well. A removed one has no metrics of its own.
    change: Change | None = None
    # The model as the base has it; None if it is added.
    base: Side | None = None
    # None unless the content changed and both versions could be read.
    diff: DiffResult | None = None
    # Where a base rule fails: the line to put under `accept:` in the config, which allows exactly this content.
    accept: str | None = None
    # The config has that line, or the change saved the baseline again, so the base rules only warn.
    accepted: bool = False
    # For the format `opaque`, what it seems to be: `an MNN model`.
    seems: str | None = None
    # Of the skipped rules, those that the config itself asks for, and not just a pack that ships with modelgate.
    notable_skips: tuple[str, ...] = ()
    # One for each thing that a rule ran it against.
    behaviour: tuple[Behaviour, ...] = ()
    # The scores that a rule limits, and their limits, by name.
    scores: Mapping[str, ScoreChange] = field(default_factory=dict)
    score_limits: Mapping[str, ScoreLimit] = field(default_factory=dict)
    slowdown: Slowdown | None = None
    slowdown_limit: ScoreLimit | None = None

    @property
    def cause(self) -> str | None:
        """The error message without the model's path, for a report that has named the model already."""
        return self.error and self.error.removeprefix(f"{self.path}: ")

    @property
    def origin(self) -> tuple[str, str] | None:
        """How the model relates to another path in the base, and that path; None if its path is the same."""
        if self.base is None or self.base.path == self.path:
            return None
        return "new version of" if self.change == "added" else "renamed from", self.base.path

    @cached_property
    def faults(self) -> list[Finding]:
        """The errors that say the model itself is wrong, and not just larger or other than before."""
        budgeted = {budget.rule for budget in self.budgets}
        errors = (finding for finding in self.findings if (finding.severity, finding.kind) == ("error", "violation"))
        return [error for error in errors if not (error.of_change or error.passes_with or error.rule in budgeted)]

    def to_accept(self, strict: bool) -> list[Finding]:
        """Returns the failing findings that `modelgate accept` would lift. It lifts none of a broken model's."""
        return [finding for finding in self.findings if self.would_accept(finding, strict)]

    def would_accept(self, finding: Finding, strict: bool) -> bool:
        if self.error or self.faults or not finding.is_acceptable:
            return False
        # A model has an `accept` line only where a base rule fails, or in the hook would fail in CI.
        return bool(self.accept) if finding.of_change else finding.fails(strict)

    @property
    def telling_skips(self) -> list[Skipped]:
        """The skipped rules that a reader should know of, without those that could never apply to this model."""
        is_unread = self.status == "skipped" or self.seems
        return [skip for skip in self.skipped if is_unread or skip.rule in self.notable_skips]

    @property
    def skips_to_say(self) -> list[str]:
        reasons: dict[str, list[str]] = {}
        for skip in self.skipped:
            if skip.rule in self.notable_skips:
                reasons.setdefault(skip.reason, []).append(skip.rule)
        return [f"skipped {', '.join(rules)}: {reason}" for reason, rules in reasons.items()]

    @cached_property
    def fails_without_error(self) -> bool:
        """Whether the model failed on warnings alone, as under `--strict`."""
        return self.status == "fail" and all(finding.severity == "warning" for finding in self.findings)


@dataclass(frozen=True)
class LimitChange:
    """Something that the config asked for in the base, and now asks less strictly."""

    kind: Loosening
    # None for what is about no one rule, such as an exclude.
    rule: str | None
    # A whole phrase: `max-params: limit raised from 25k to 30k`.
    message: str
    # As the config spells them.
    old: str | None = None
    new: str | None = None
    # The models that it is looser for.
    models: tuple[str, ...] = ()
    # None where the line is gone.
    location: Location | None = None


@dataclass(frozen=True)
class Waiver:
    """A config's permission for one rule to fail until a date."""

    rule: str
    # What it covers, as the config has it: paths, or a total.
    covers: str
    # The last day, in ISO's spelling.
    until: str
    owner: str
    reason: str
    # 0 on the last day, and negative after it.
    days_left: int
    location: Location | None = None
    # The models, or the total, whose findings it applied to.
    used_by: tuple[str, ...] = ()

    @property
    def ends_soon(self) -> bool:
        return self.days_left <= 14


@dataclass(frozen=True)
class Member:
    """One model of a total. One that is removed has only `base`, and one that is added has none."""

    path: str
    now: Side | None = None
    base: Side | None = None
    # As in a model's result.
    accept: str | None = None
    accepted: bool = False


@dataclass(frozen=True)
class TotalLimit:
    """One limit of a total."""

    rule: str
    metric: str
    severity: Severity
    # For `max-growth`, this much or that share of the base, whichever is more.
    limit: float
    share: float = 0
    # The limit's unit; for `max-growth`, the whole allowance as the config has it.
    written: str = ""
    allow_incomplete: bool = False
    advice: str | None = None
    location: Location | None = None
    waiver: Waiver | None = None


@dataclass(frozen=True)
class Total:
    """A budget on a sum over models, with all that its findings follow from, so that reports can be merged."""

    name: str
    location: Location | None = None
    policy: bool = False
    members: tuple[Member, ...] = ()
    limits: tuple[TotalLimit, ...] = ()
    # The paths of generated models that belong to it, and were not built here.
    not_built: tuple[str, ...] = ()
    # Whether there is a base, and whether warnings fail.
    compared: bool = False
    strict: bool = False
    # The sums. A figure that some member lacks is incomplete.
    now: Side | None = None
    base: Side | None = None
    budgets: tuple[Budget, ...] = ()


@dataclass(frozen=True)
class CheckResult(Result):
    """The verdict on a whole run, with the result of each model."""

    kind: ClassVar[str] = "check"

    status: Literal["pass", "fail", "error"]
    models: tuple[ModelResult, ...]
    # What the reader should know about the run as a whole.
    notes: tuple[str, ...] = ()
    tool_version: str = VERSION
    # What was compared with, if anything: a commit's full id, or a baseline file.
    base_commit: str | None = None
    baseline: str | None = None
    limit_changes: tuple[LimitChange, ...] = ()
    # These two are about the run, and no one model.
    findings: tuple[Finding, ...] = ()
    error: str | None = None
    # The totals' findings are among the run's.
    totals: tuple[Total, ...] = ()
    # The waivers that are in use, or about to expire.
    waivers: tuple[Waiver, ...] = ()
    policy: str | None = None
    # The model, folder or release that was the base.
    against: str | None = None
    # The pages of the plugins' rules that have findings.
    plugin_rules: Mapping[str, str] = field(default_factory=dict)
    # The `modelgate accept` command with this run's paths and flags, if it has anything to do. One for each merged job.
    accept_commands: tuple[str, ...] = ()

    @property
    def loosened_quietly(self) -> list[LimitChange]:
        """The config changes that made the check less strict, except those that are also reported as findings."""
        told = {finding.message for finding in self.findings if finding.rule == LOOSENED}
        return [change for change in self.limit_changes if change.message not in told]

    @cached_property
    def fails_without_error(self) -> bool:
        """Whether the run's own warnings are what failed it, as under `--strict`."""
        others = self.error or any(model.status == "fail" for model in self.models)
        return self.status == "fail" and not others and all(finding.severity == "warning" for finding in self.findings)

    @property
    def owners(self) -> tuple[CheckResult | ModelResult, ...]:
        """The run itself and then each model's result: everything that can have findings and an error."""
        return (self, *self.models)

    @property
    def remarks(self) -> list[str]:
        """The notes and the notable skips, for a format that has no other place for them."""
        paths: dict[str, list[str]] = {}
        for model in self.models:
            for line in model.skips_to_say:
                paths.setdefault(line, []).append(model.path)
        return [*self.notes, *(f"{display.listing(own)}: {line}" for line, own in paths.items())]

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def __bool__(self) -> bool:
        """Says whether the check passed, so that `assert modelgate.check(...)` cannot pass by accident."""
        return self.passed
