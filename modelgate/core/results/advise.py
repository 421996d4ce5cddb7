"""What would make a model smaller or faster."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from modelgate.core.results.base import Result


@dataclass(frozen=True)
class AdvicePart:
    """One of the things that a piece of advice is about."""

    name: str
    amount: int
    unit: Literal["bytes", "micros", "flops"]
    # Of the file, the time or the FLOPs.
    share: float
    remark: str | None = None
    # Lines of code are nested in their callers.
    depth: int = 0


@dataclass(frozen=True)
class Advice:
    checker: str
    # A stable name for the kind of advice, such as `float16`.
    subject: str
    message: str
    remedy: str | None = None
    # The bytes that its subject takes now, and those that the change would save.
    current_bytes: int | None = None
    saved_bytes: int | None = None
    # The saving is a ceiling, not a forecast.
    at_most: bool = False
    parts: tuple[AdvicePart, ...] = ()


@dataclass(frozen=True)
class AdviseResult(Result):
    kind: ClassVar[str] = "advise"

    path: str
    format: str
    file_bytes: int
    checkers: tuple[str, ...]
    # By checker; savings come largest first.
    advice: tuple[Advice, ...]
    # By checker, why it had nothing to go on.
    skipped: Mapping[str, str]
    notes: tuple[str, ...]
