"""The types of a rule, of what it is given, and of what it yields."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from modelgate.analysis.analysis import Analysis
from modelgate.core.dependency import Dependency
from modelgate.core.errors import Location, NotApplicableError
from modelgate.core.format import Capability
from modelgate.core.model import Model
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import TEXT, Option, Schema, list_of, scalar
from modelgate.core.results.check import Budget, ScoreLimit, Skipped, Slowdown
from modelgate.core.setup import Setup
from modelgate.sources.config_paths import path_in
from modelgate.sources.paths import parent

if TYPE_CHECKING:
    from modelgate.analysis.compare.comparison import Comparison
    from modelgate.analysis.compare.snapshot import SavedScores
    from modelgate.core.results.diff import Behaviour, ScoreChange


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
    # The files do not prove that anything is wrong. It is only a warning, unless a config asks for an error.
    doubtful: bool = False
    # The line to edit, where the rule knows better than the line of its main option.
    location: Location | None = None
    # When many problems of one series are left after `ignore`, the engine groups those that differ only in numbers.
    series: str | None = None
    # Whether a changed companion is the cause, in which case `accept` needs the companions' digest too.
    of_companion: bool = False
    # The problems of one group that are left after `ignore` become one: `47 weights reshaped`. It is a subject too.
    group: str | None = None
    # Set by the engine from the rule's `amend`: the main option, as YAML, under which the problem is gone.
    passes_with: str | None = None


class Limit(NamedTuple):
    """What a rule allows of one metric: an amount, or for growth the larger of an amount and a share of the base."""

    metric: str
    amount: float
    share: float = 0
    # The unit that the amount was written in, such as `KiB`; for growth, the whole allowance as written.
    written: str = ""


class Note(NamedTuple):
    """Something that a reader should know, and that fails nothing."""

    text: str


class Scored(NamedTuple):
    """A score that a rule measured, to show with its limit."""

    name: str
    change: ScoreChange
    limit: ScoreLimit


class Timed(NamedTuple):
    slowdown: Slowdown
    limit: ScoreLimit


class PluginScore(NamedTuple):
    name: str
    # Takes the outputs and the labels, each as arrays by name. Raises PluginError.
    measure: Callable[[Mapping[str, Any], Mapping[str, Any]], float]
    # The file or the package that it comes from.
    plugin: str = ""


def no_plugin_score(name: str) -> PluginScore | None:
    return None


class Target(NamedTuple):
    analysis: Analysis
    # The options of every rule that is on, for rules that share work or defer to each other.
    enabled: Mapping[str, Mapping[str, Any]]
    # The model's own settings, such as `sample-inputs`.
    options: Mapping[str, Any] = {}
    # For the scope `change`: how it differs from the base's version. `comparison.old.origin` can be run.
    comparison: Comparison | None = None
    # Why there is no comparison, unless that is because the model is unchanged.
    no_base: str | None = None
    # Reads another model by its path, such as a twin.
    read_other: Callable[[str], Analysis] | None = None
    # The names of the enabled rules whose severity is `error`.
    errors: frozenset[str] = frozenset()
    # Whether the model's own files are the base's, so that only a file beside it changed.
    has_same_files: bool = False
    plugin_score: Callable[[str], PluginScore | None] = no_plugin_score

    @property
    def compared(self) -> Comparison:
        """Returns the comparison with the model's earlier version, which a rule on changes always has."""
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

    def require_graph(self) -> None:
        if not self.model.graphs:
            raise NotApplicableError(f"a {self.model.format} file has no graph")

    def require_runnable(self) -> None:
        if not self.analysis.format.runtime:
            self.require_graph()


Said: TypeAlias = "Problem | Budget | Behaviour | Scored | Timed | Skipped | Note"
Outcome = Iterable[Said]
FORMATS = list_of(scalar("a format", str.lower), "a list of formats")
# An option that names a file, from the config's folder.
PATH = TEXT._replace(parse=lambda node: path_in(parent(node.location.file), node))


class Rule(NamedTuple):
    name: str
    # Markdown: a summary line, then "Why", "Fix" and an example.
    docstring: str
    options: tuple[Option, ...]
    # Called with each option as a keyword, after a `Target`; or for the scope `set`, after the models' results.
    check: Callable[..., Outcome]
    # What it judges: a model; a model's change, so it is skipped without a base; or all the models that it is on for.
    scope: Literal["model", "change", "set"] = "model"
    # Without a graph it does not apply. With `operators`, it is unchecked where the dialect does not know them.
    # With `runtime`, it also applies to a format that can be run without a graph.
    needs: Literal["graph", "operators", "runtime"] | None = None
    # Whether it can answer for a model that is not read, from its files alone.
    takes_unread: bool = False
    # Whether the sizes that pointers record can already break it, where their content cannot be had.
    takes_pointers: bool = False
    # Given a model's path and the options, returns the other files that the rule reads.
    dependencies: Callable[..., Iterable[Dependency]] | None = None
    # For a rule that a total can have: given the options, returns the limits that it puts on the sums.
    total_limits: Callable[..., Iterable[Limit]] | None = None
    # For a budget or a pin, which `accept` may move. Given the main option as the config has it, and the problems,
    # returns the option that this model would pass; or None if the problems are no matter of a budget or a pin.
    amend: Callable[[Target, Node, Sequence[Problem]], Node | None] | None = None
    # For the scope `change`, what it says of a model that is removed, given its path.
    if_removed: Callable[[str], Outcome] | None = None
    # Given the options, says whether a baseline has to keep the model's outputs for the rule.
    keeps_answers: Callable[..., bool] | None = None
    # Given a target and the options, returns the scores that a baseline has to keep for the rule.
    keeps_scores: Callable[..., SavedScores | None] | None = None
    # Given a setup and the options, returns the setup that the rule needs, which the base's version gets too.
    sets_up: Callable[..., Setup] | None = None
    # Whether it reads every value. By default it then skips a model that is unchanged, or that lies at a URL.
    reads_values: bool = False
    # Whether it reads a pickle, so that even a model which is not read needs the content behind its pointer.
    reads_pickles: bool = False
    # For the scope `change`: whether it is worth downloading both versions for.
    compares_values: bool = False
    # Whether `init` must leave its findings to be seen, though they are only warnings.
    is_never_ignored_by_init: bool = False
    has_main_option: bool = True
    # Which keys of a main option that is a mapping may stand beside the options. By default those that no option's name
    # starts as, so that a misspelt option stays an error.
    entry_key: str = "^[A-Z*?]"
    # Options of which a config must give at least one.
    needs_one_of: tuple[str, ...] = ()
    # The file or the package that it comes from, if it is not built in.
    plugin: str | None = None

    @property
    def main_option(self) -> Option | None:
        """Returns the option that a lone value in a config sets: the first, or None if all options are peers."""
        return self.options[0] if self.options and self.has_main_option else None

    @property
    def main_entry(self) -> Schema | None:
        """Returns the schema of the main option's values, if it is a mapping.

        Its keys may then stand beside the options.
        """
        return self.main_option.kind.schema.get("additionalProperties") if self.main_option else None

    @property
    def docs(self) -> str:
        import textwrap

        summary, _, rest = self.docstring.partition("\n")
        return f"{summary}\n{textwrap.dedent(rest)}".strip()

    @property
    def summary(self) -> str:
        return self.docstring.partition("\n")[0]


def wanting(setup: Setup, *metrics: str) -> Setup:
    return setup._replace(wanted=setup.wanted.union(metrics))


def needing(setup: Setup, **needs: Any) -> Setup:
    """Returns the measurement settings with further checks on weight values turned on, named by `ValueNeeds`."""
    return setup._replace(values=setup.values._replace(**needs))


def rule(name: str, *options: Option, **fields: Any) -> Callable[[Callable[..., Outcome]], Rule]:
    """Declares a rule, with any further fields of `Rule`. The function's docstring is its page."""

    def declare(check: Callable[..., Outcome]) -> Rule:
        return Rule(name, check.__doc__ or "", options, check, **fields)

    return declare
