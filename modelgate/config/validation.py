"""Checking a config against the schema, with errors in the user's terms."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING

from modelgate.config.quick_validation import conforms
from modelgate.config.schema import FORMAT_VERSION, schema
from modelgate.core.display import shorten
from modelgate.core.errors import ConfigError
from modelgate.core.options.amounts import nearest
from modelgate.core.options.document import Node
from modelgate.rules.rule import Rule

if TYPE_CHECKING:
    from jsonschema import ValidationError

SHOWN = 10
# Looking up a spelling for each of thousands of mistakes would take minutes.
_EXPLAINED = 50


def validate(document: Node, rules: Mapping[str, Rule], pack: bool) -> None:
    version = document.fields.get("version")
    if version and version.text.isdecimal() and version.text != str(FORMAT_VERSION):
        raise version.error(f"this modelgate reads version {FORMAT_VERSION} configs, not {version.text}. Upgrade it.")
    named = {name: rules[name] for name in rule_names(document) if name in rules}
    data, expected = document.data() if document.value else {}, schema(named, pack)
    if conforms(data, expected, expected):
        return
    import jsonschema

    errors = jsonschema.Draft7Validator(schema(rules, pack)).iter_errors(data)
    problems = [problem for error in islice(errors, _EXPLAINED) for problem in _explain(document, error, rules)]
    ordered = sorted(problems, key=lambda problem: problem[0].location.line)
    raise_together([node.error(message) for node, message in ordered])


def rule_names(root: Node) -> set[str]:
    def listed(key: str) -> list[Node]:
        return root.fields[key].items if key in root.fields else []

    owners = (node.fields for node in (root, *listed("models"), *listed("totals")))
    return {name for owner in owners if "rules" in owner for name in owner["rules"].fields}


def raise_together(errors: list[ConfigError]) -> None:
    if errors:
        raise ConfigError.joined(errors, SHOWN)


def _explain(document: Node, error: ValidationError, rules: Mapping[str, Rule]) -> list[tuple[Node, str]]:
    node = document
    for step in error.absolute_path:
        node = node.items[step] if isinstance(step, int) else node.fields[step]
    key = next((step for step in reversed(error.absolute_path) if isinstance(step, str)), None)
    part = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties":
        known = list(part["properties"])
        free = part.get("patternProperties", ())
        unknown = [name for name in node.fields if name not in known and not any(re.match(p, name) for p in free)]
        return [(node.fields[name], _unknown_key(shorten(name), known, key, rules)) for name in unknown[:SHOWN]]
    if error.validator == "required":
        return [(node, f"{part['title']} needs `{name}`.") for name in part["required"] if name not in node.fields]
    given = f"`{shorten(node.spelling())}`"
    if error.validator == "enum":
        names = list(dict.fromkeys(name for name in part["enum"] if isinstance(name, str)))
        return [(node, f"`{key}` takes {' or '.join(names)}, not {given}.{nearest(node.text, names)}")]
    return [(node, f"{f'`{key}` takes' if key else 'expected'} {part.get('title', 'something else')}, not {given}.")]


def unknown_rule(name: str, known: list[str]) -> str:
    remedy = " `modelgate rules` lists them. A plugin's rule needs its package installed, or `--plugin FILE`."
    return f"unknown rule `{name}`.{nearest(name, known) or remedy}"


def _unknown_key(name: str, known: list[str], inside: str | None, rules: Mapping[str, Rule]) -> str:
    if inside == "rules":
        return unknown_rule(name, known)
    if name[:1].isdigit():
        return f"unknown key `{name}`. Inside braces a comma ends the value: write 25_000 or 25k, not 25,000."
    if name in rules:
        return f"unknown key `{name}` here. A rule goes under `rules:`."
    return f"unknown key `{name}`.{nearest(name, known) or ' The keys here are: ' + ', '.join(known) + '.'}"
