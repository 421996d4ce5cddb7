"""What a rule is, what it is given and what it gives back."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from modelgate.analysis.analysis import Analysis
from modelgate.core.errors import Location, NotApplicableError
from modelgate.core.format import Capability
from modelgate.core.model import Graph, Model
from modelgate.core.options.kinds import Option, Schema
from modelgate.core.results.check import Budget

if TYPE_CHECKING:
    from modelgate.analysis.compare.comparison import Comparison


class Problem(NamedTuple):
    """A finding, before the config gives it a severity or ignores it."""

    message: str
    # What `ignore` matches. Keep it stable across retraining: a name or a type, never a figure.
    subject: str | None = None
    details: tuple[str, ...] = ()
    actual: int | float | None = None
    limit: int | float | None = None
    # The rule could not be answered; the message gives the cause and the remedy.
    unchecked: bool = False
    # The line to edit, where the rule knows better than the line of its main option.
    location: Location | None = None


class Target(NamedTuple):
    analysis: Analysis
    # The options of every rule that is on, for rules that share work or defer to each other.
    enabled: Mapping[str, Mapping[str, Any]]
    sample_inputs: str | None = None
    # With the base's version, where that differs.
    comparison: Comparison | None = None

    @property
    def compared(self) -> Comparison:
        """For the rules that need a base, which run only when there is a comparison."""
        assert self.comparison is not None
        return self.comparison

    @property
    def model(self) -> Model:
        return self.analysis.model

    def require(self, capability: Capability, what: str) -> None:
        if capability not in self.analysis.format.capabilities:
            raise NotApplicableError(f"{self.a_file} has no {what}")

    @property
    def a_file(self) -> str:
        return f"{'an' if self.model.format[0] in 'aeiou' else 'a'} {self.model.format} file"

    def graphs(self) -> Iterable[Graph]:
        if not self.model.graphs:
            raise NotApplicableError(f"a {self.model.format} file has no graph")
        return self.model.graphs.values()


Outcome = Iterable[Problem | Budget]


class Rule(NamedTuple):
    name: str
    # Markdown: a summary line, then "Why", "Fix" and an example.
    docs: str
    options: tuple[Option, ...]
    # Called with a `Target`, and each option as a keyword argument.
    check: Callable[..., Outcome]
    # It compares with a base, and is skipped without one.
    needs_base: bool = False
    has_main_option: bool = True
    # Options of which a config must give at least one.
    needs_one_of: tuple[str, ...] = ()

    @property
    def main_option(self) -> Option | None:
        """What a value that is neither a severity nor a mapping sets: the first option, unless all are peers."""
        return self.options[0] if self.options and self.has_main_option else None

    @property
    def main_entry(self) -> Schema | None:
        """If the main option is a mapping, the schema of its values. Its keys may then stand beside the options."""
        return self.main_option.kind.schema.get("additionalProperties") if self.main_option else None

    @property
    def summary(self) -> str:
        return self.docs.partition("\n")[0]


def rule(
    name: str,
    *options: Option,
    needs_base: bool = False,
    has_main_option: bool = True,
    needs_one_of: Iterable[str] = (),
) -> Callable[[Callable[..., Outcome]], Rule]:
    """Declare a rule. The function's docstring is its page."""

    def declare(check: Callable[..., Outcome]) -> Rule:
        summary, _, rest = (check.__doc__ or "").partition("\n")
        docs = f"{summary}\n{textwrap.dedent(rest)}".strip()
        return Rule(name, docs, options, check, needs_base, has_main_option, tuple(needs_one_of))

    return declare
