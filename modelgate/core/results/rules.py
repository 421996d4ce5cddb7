"""The rules and packs there are, or those that apply to a model."""

from dataclasses import dataclass
from typing import ClassVar

from modelgate.core.errors import Location
from modelgate.core.results.base import Result


@dataclass(frozen=True)
class OptionInfo:
    name: str
    takes: str
    help: str
    required: bool


@dataclass(frozen=True)
class RuleInfo:
    name: str
    summary: str
    docs: str
    options: tuple[OptionInfo, ...]
    # In the default pack, or for the model asked about; None where it is off.
    severity: str | None
    location: Location | None
    # The options as the config spells them.
    value: str | None = None
    # The file or the package that it comes from, if it is not built in.
    plugin: str | None = None
    # It is on because of `--policy`.
    policy: bool = False


@dataclass(frozen=True)
class PackInfo:
    name: str
    summary: str
    text: str


@dataclass(frozen=True)
class RulesResult(Result):
    kind: ClassVar[str] = "rules"

    # The model asked about, and its config.
    path: str | None
    config: str | None
    rules: tuple[RuleInfo, ...]
    packs: tuple[PackInfo, ...]
