"""What applies to one model, once packs, top-level rules and entries are merged."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from modelgate.analysis.analysis import InputShapes
from modelgate.config.config import Config, Entry, RuleLine
from modelgate.core.errors import ConfigError, Location
from modelgate.core.model import ReadOptions
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import as_arguments
from modelgate.core.results.check import Severity
from modelgate.formats import loading
from modelgate.rules import catalogue
from modelgate.rules.rule import Rule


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

    @property
    def spelling(self) -> str:
        shown = (name for name in self.nodes if name not in ("severity", "message"))
        return ", ".join(f"{name}: {self.nodes[name].spelling()}" for name in shown)


class Settings(NamedTuple):
    config: Config
    # Those that are on.
    rules: Mapping[str, RuleSetting]
    read_options: ReadOptions
    input_shapes: InputShapes
    sample_inputs: str | None


def for_model(config: Config, main_path: str) -> Settings:
    entries = config.entries_for(main_path)
    merged: dict[str, RuleLine] = {}
    for line in _in_order(config, entries):
        merged[line.name] = _merge(merged.get(line.name), line)
    demanded = {line.name for entry in entries for line in entry.rules}
    options = {key: value for entry in entries for key, value in entry.options.items()}
    return Settings(
        config,
        {name: _setting(line, name in demanded) for name, line in merged.items() if line.values["severity"] != "off"},
        loading.read_options(
            ",".join(options["tags"]) if "tags" in options else None,
            options.get("signature"),
            options.get("checkpoint"),
        ),
        {name: sizes for entry in entries for name, sizes in entry.options.get("input-shapes", {}).items()},
        options.get("sample-inputs"),
    )


def _in_order(config: Config, entries: list[Entry]) -> Iterator[RuleLine]:
    applied = set()
    for pack in (*config.packs, *(pack for entry in entries for pack in entry.packs)):
        # A pack that two others build on must not undo the first of them.
        if pack.named or pack.file not in applied:
            yield from pack.rules
        applied.add(pack.file)
    yield from config.rules
    for entry in entries:
        yield from entry.rules


def _merge(earlier: RuleLine | None, later: RuleLine) -> RuleLine:
    values, nodes = (dict(earlier.values), dict(earlier.nodes)) if earlier else ({}, {})
    if values.get("severity", "off") == "off":
        values["severity"] = "error"
    return RuleLine(later.name, values | dict(later.values), nodes | dict(later.nodes), later.location)


def _setting(line: RuleLine, demanded: bool) -> RuleSetting:
    rule, values = catalogue()[line.name], line.values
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
    )
