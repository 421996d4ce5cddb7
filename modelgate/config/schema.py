"""The config's JSON Schema, made from the rules' own declarations. Editors use the copy in rules/."""

from collections.abc import Mapping

from modelgate.config.model_options import MODEL_OPTIONS
from modelgate.core.options import amounts, kinds
from modelgate.core.options.kinds import NAME_GLOBS, TEXT, Kind, Option, Schema, list_of, map_of, scalar
from modelgate.rules.rule import FORMATS, Rule

FORMAT_VERSION = 1
SEVERITIES = ("error", "warning", "off")
# A YAML 1.1 tool that rewrites the file turns `off` into `false`.
_SEVERITY = Kind("error, warning or off", {"enum": [*SEVERITIES, False]}, lambda node: node.data() or "off")
COMMON_OPTIONS = (
    Option("severity", _SEVERITY, "Whether a finding fails the check, only warns, or is not looked for."),
    Option(
        "ignore", list_of(Kind("a glob", TEXT.schema, lambda node: node), NAME_GLOBS.title), "Subjects to pass over."
    ),
    Option("message", TEXT, "Your team's own advice, shown with each finding."),
    Option("formats", FORMATS, "The formats that it is for; by default all."),
)
_PATHS = list_of(TEXT, "a path or a glob, or a list of them")
WAIVER_OPTIONS = (
    Option("rule", TEXT, "The rule whose findings only warn.", required=True),
    Option("path", _PATHS, "The models that it is for; by default all."),
    Option("total", TEXT, "In place of `path`, the name of the total that it is for."),
    Option("until", scalar("a date, such as 2027-01-31", amounts.day), "The last day, in UTC.", required=True),
    Option("owner", TEXT, "Who answers for it.", required=True),
    Option("reason", TEXT, "Why it is needed.", required=True),
)


def _described(name: str, schema: Schema, description: str, required: bool = False) -> Option:
    return Option(name, Kind(name, schema, lambda node: node), description, required)


def _rule_schema(rule: Rule) -> Schema:
    mapping = kinds.mapping_schema(f"the options of {rule.name}", (*rule.options, *COMMON_OPTIONS))
    if rule.main_entry:
        mapping["patternProperties"] = {rule.entry_key: rule.main_entry}
    lone = _SEVERITY.schema
    if main := rule.main_option:
        lone = {"if": lone, "then": lone, "else": main.kind.schema}
    return {"if": {"type": "object"}, "then": mapping, "else": {"if": {"const": True}, "else": lone}}


def schema(known: Mapping[str, Rule], pack: bool = False) -> Schema:
    rules = [_described(name, _rule_schema(rule), rule.summary) for name, rule in known.items()]
    shared = (
        Option("extends", list_of(TEXT), "Packs by name, or the paths of your own. Later ones win."),
        _described("rules", {"$ref": "#/definitions/rules"}, "A severity, the main option, or a mapping of options."),
    )
    path = Option("path", _PATHS, "The models that this entry is for.", required=True)
    entry = kinds.record("a `models` entry", (path, *shared, *(row.option for row in MODEL_OPTIONS)), dict)
    members = (
        Option("name", TEXT, "What reports call it.", required=True),
        path._replace(help="The models that are summed."),
        shared[1],
    )
    own = (
        Option("exclude", _PATHS, "What to pass over when searching a folder."),
        Option("models", list_of(entry), "Settings for some of the models."),
        Option("accept", map_of(list_of(TEXT), "digests by path"), "Intended changes: the base rules only warn."),
        Option("totals", list_of(kinds.record("a total", members, dict)), "Budgets on the sum over some models."),
        Option("waivers", list_of(kinds.record("a waiver", WAIVER_OPTIONS, dict)), "Exceptions that end."),
    )
    version = _described("version", {"enum": [FORMAT_VERSION, str(FORMAT_VERSION)]}, "The version of this format.")
    title = "a pack" if pack else "a modelgate config"
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **kinds.mapping_schema(title, (version, *shared, *(() if pack else own))),
        # A place for YAML anchors.
        "patternProperties": {"^x-": {}},
        "definitions": {"rules": kinds.mapping_schema("a mapping of rules", rules)},
    }
