"""The outcome of a check. It holds all that any reporter shows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from modelgate.results.base import Result
from modelgate.results.metrics import Metrics
from modelgate.version import VERSION

Severity = Literal["error", "warning"]
FindingKind = Literal["violation", "unchecked", "stale-ignore"]
EXIT_CODES = {"pass": 0, "fail": 1, "error": 2}


@dataclass(frozen=True)
class Location:
    # A path, or `<name>` for a pack that ships with modelgate.
    file: str
    line: int

    @property
    def in_pack(self) -> bool:
        return self.file.startswith("<")

    def __str__(self) -> str:
        return f"{self.file.strip('<>')} pack" if self.in_pack else f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Finding:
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


@dataclass(frozen=True)
class Budget:
    """A limit and how much of it is used, whether it holds or not."""

    rule: str
    metric: str
    subject: str | None
    actual: int
    limit: int


@dataclass(frozen=True)
class Skipped:
    rule: str
    reason: str


@dataclass(frozen=True)
class ModelResult:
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


@dataclass(frozen=True)
class CheckResult(Result):
    kind: ClassVar[str] = "check"

    status: Literal["pass", "fail", "error"]
    models: tuple[ModelResult, ...]
    # What the reader should know about the run as a whole.
    notes: tuple[str, ...] = ()
    tool_version: str = VERSION

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def __bool__(self) -> bool:
        """So that `assert modelgate.check(...)` cannot pass by accident."""
        return self.passed
