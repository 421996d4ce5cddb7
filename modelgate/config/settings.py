"""What applies to one model, once packs, top-level rules and entries are merged."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from modelgate.analysis.analysis import InputShapes
from modelgate.config import model_options, packs
from modelgate.config.config import Config, ModelEntry, RuleLine, TotalEntry
from modelgate.core.dependency import Dependency
from modelgate.core.errors import ConfigError, Location
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import as_arguments
from modelgate.core.read_options import ReadOptions
from modelgate.core.results.check import Severity
from modelgate.core.setup import Setup
from modelgate.rules.rule import PluginScore, Rule, no_plugin_score


class RuleSetting(NamedTuple):
    rule: Rule
    severity: Severity
    # The options as keyword arguments for the rule's check.
    arguments: Mapping[str, Any]
    ignore: tuple[Node, ...]
    advice: str | None
    # The line to edit: of the main option, else the last that names the rule.
    location: Location
    # What each option was read from.
    nodes: Mapping[str, Node]
    # Whether the model's own entry asks for the rule, which then may not be skipped as not applicable.
    demanded: bool
    # The formats that the rule is for, or None for all.
    formats: tuple[str, ...] | None = None

    @property
    def is_default(self) -> bool:
        """Whether the rule is on only through shipped packs, apart from the user's `ignore`, `message` or `formats`."""
        deciding = (node for name, node in self.nodes.items() if name not in ("ignore", "message", "formats"))
        return "severity" in self.nodes and all(packs.is_shipped(node.location.file) for node in deciding)

    @property
    def is_recommended(self) -> bool:
        """Whether the rule's severity comes from the default pack."""
        return "severity" in self.nodes and self.nodes["severity"].location.file == f"<{packs.DEFAULT}>"

    def is_for(self, format: str | None) -> bool:
        return self.formats is None or format is None or format in self.formats

    @property
    def given(self) -> dict[str, str]:
        """The options that decide what the rule finds, as the config spells them."""
        return {name: node.spelling() for name, node in self.nodes.items() if name not in ("severity", "message")}

    @property
    def spelling(self) -> str:
        return ", ".join(f"{name}: {text}" for name, text in self.given.items())


class Settings(NamedTuple):
    # The model's main path.
    path: str
    config: Config
    # The rules that are on, by name.
    rules: Mapping[str, RuleSetting]
    # By the names in MODEL_OPTIONS.
    options: Mapping[str, Any]
    plugin_score: Callable[[str], PluginScore | None] = no_plugin_score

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
        for setting in self.rules.values():
            if setting.rule.sets_up:
                setup = setting.rule.sets_up(setup, **setting.arguments)
        return setup

    @property
    def named_dependencies(self) -> list[Dependency]:
        """The files outside the model that its entry and its rules name."""
        found = list(model_options.dependencies(self.options).values())
        for setting in self.rules.values():
            if setting.rule.dependencies:
                found += setting.rule.dependencies(self.path, **setting.arguments)
        return list(dict.fromkeys(found))


def merge(config: Config, entries: list[ModelEntry]) -> Settings:
    """Merges a config's packs, top-level rules and matching `models` entries into one model's settings."""
    merged: dict[str, RuleLine] = {}
    for line in config.rules_for(entries):
        merged[line.rule.name] = _merge(merged.get(line.rule.name), line)
    options: dict[str, Any] = {}
    for name, value in (item for entry in entries for item in entry.options.items()):
        options[name] = options.get(name, {}) | value if isinstance(value, dict) else value
    demanded = {line.rule.name for entry in entries for line in entry.rules}
    on = {name: _setting(line, name in demanded) for name, line in merged.items() if line.values["severity"] != "off"}
    return Settings("", config, on, options)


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
