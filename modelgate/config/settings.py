"""What applies to one model, once packs, top-level rules and entries are merged."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from modelgate.analysis.analysis import InputShapes
from modelgate.config import model_options, packs
from modelgate.config.config import Config, Entry, RuleLine, TotalEntry
from modelgate.core.errors import ConfigError, Location
from modelgate.core.model import ReadOptions
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import as_arguments
from modelgate.core.results.check import Severity
from modelgate.core.targets import Setup
from modelgate.rules.rule import Problem, Rule


class RuleSetting(NamedTuple):
    rule: Rule
    severity: Severity
    # Ready to pass to the rule.
    arguments: Mapping[str, Any]
    ignore: tuple[Node, ...]
    advice: str | None
    # The line to edit: of the main option, else the last that names the rule.
    location: Location
    # What each option was read from.
    nodes: Mapping[str, Node]
    # The model's own entry asks for it, so it may not be skipped as not applicable.
    demanded: bool
    # None for all.
    formats: tuple[str, ...] | None = None

    @property
    def is_default(self) -> bool:
        """Whether packs that ship with modelgate set it, and the user added no more than `ignore` or a `message`."""
        deciding = (node for name, node in self.nodes.items() if name not in ("ignore", "message", "formats"))
        return "severity" in self.nodes and all(packs.is_shipped(node.location.file) for node in deciding)

    @property
    def is_recommended(self) -> bool:
        """Whether its severity is the one that the default pack gives it."""
        return "severity" in self.nodes and self.nodes["severity"].location.file == f"<{packs.DEFAULT}>"

    def severity_of(self, problem: Problem) -> Severity:
        """The default pack fails a build only on evidence. Any other `error` holds for all that the rule finds."""
        return "warning" if problem.doubtful and self.is_recommended else self.severity

    def is_for(self, format: str | None) -> bool:
        return self.formats is None or format is None or format in self.formats

    @property
    def given(self) -> dict[str, str]:
        """The options that decide what it finds, as the config has them."""
        return {name: node.spelling() for name, node in self.nodes.items() if name not in ("severity", "message")}

    @property
    def spelling(self) -> str:
        return ", ".join(f"{name}: {text}" for name, text in self.given.items())


class Settings(NamedTuple):
    # The model's main path.
    path: str
    config: Config
    # Those that are on.
    rules: Mapping[str, RuleSetting]
    # By the names in MODEL_OPTIONS.
    options: Mapping[str, Any]

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions._make(map(self.options.get, ReadOptions._fields))

    @property
    def input_shapes(self) -> InputShapes:
        shapes: InputShapes = self.options.get("input-shapes", {})
        return shapes

    @property
    def setup(self) -> Setup:
        given = self.options.get
        setup = Setup(frozenset(), given("target"), given("context"), given("batch"), given("cache-dtype"))
        totals = (each for each in self.config.totals if each.covers(self.path))
        for each in (*self.rules.values(), *(rule for total in totals for rule in of_total(total))):
            setup = each.rule.sets_up(setup, **each.arguments) if each.rule.sets_up else setup
        return setup

    def reads(self, path: str) -> bool:
        """Says whether the model's check reads a file that is not the model's own."""
        declared = ((each.rule.companions, each.arguments) for each in self.rules.values())
        companions = (file for find, arguments in declared if find for file in find(self.path, **arguments))
        # A companion may be a folder, or a model whose data is named after it.
        return model_options.reads(self.options, path) or any(
            path == each or path.startswith((f"{each}/", f"{each}.", f"{each}_")) for each in companions
        )


def for_model(config: Config, main_path: str, inherited: Sequence[Entry] = ()) -> Settings:
    """Merges what applies to a model. `inherited` are entries that named it before it was renamed."""
    entries = config.entries_for(main_path)
    entries = sorted((*entries, *inherited), key=config.entries.index) if inherited else entries
    merged: dict[str, RuleLine] = {}
    for line in config.rules_for(entries):
        merged[line.rule.name] = _merge(merged.get(line.rule.name), line)
    options: dict[str, Any] = {}
    for name, value in (item for entry in entries for item in entry.options.items()):
        options[name] = options.get(name, {}) | value if isinstance(value, dict) else value
    demanded = {line.rule.name for entry in entries for line in entry.rules}
    on = {name: _setting(line, name in demanded) for name, line in merged.items() if line.values["severity"] != "off"}
    return Settings(main_path, config, on, options)


def of_total(total: TotalEntry) -> list[RuleSetting]:
    lines = (_merge(None, line) for line in total.rules)
    return [_setting(line, demanded=True) for line in lines if line.values["severity"] != "off"]


def _merge(earlier: RuleLine | None, later: RuleLine) -> RuleLine:
    values, nodes = (dict(earlier.values), dict(earlier.nodes)) if earlier else ({}, {})
    if values.get("severity", "off") == "off":
        values["severity"] = "error"
        nodes.pop("severity", None)
    return RuleLine(later.rule, values | dict(later.values), nodes | dict(later.nodes), later.location)


def _setting(line: RuleLine, demanded: bool) -> RuleSetting:
    rule, values = line.rule, line.values
    for option in rule.options:
        if option.required and option.name not in values:
            raise ConfigError(line.location, f"{rule.name} needs `{option.name}`: {option.kind.title}.")
    if rule.needs_one_of and values.keys().isdisjoint(rule.needs_one_of):
        names = ", ".join(f"`{name}`" for name in rule.needs_one_of)
        raise ConfigError(line.location, f"{rule.name} needs an option: at least one of {names}.")
    main = line.nodes.get(rule.main_option.name) if rule.main_option else None
    return RuleSetting(
        rule=rule,
        severity=values["severity"],
        arguments=as_arguments(rule.options, values),
        ignore=values.get("ignore", ()),
        advice=values.get("message"),
        location=main.location if main else line.location,
        nodes=line.nodes,
        demanded=demanded,
        formats=values.get("formats"),
    )
