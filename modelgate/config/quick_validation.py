"""Validates data against the few JSON Schema keywords that the config's schema uses, without importing jsonschema."""

import re
from typing import Any

from modelgate.core.options.kinds import Schema

_KEYWORDS = frozenset(
    "$ref $schema additionalProperties const definitions description else enum if items patternProperties properties "
    "required then title type".split()
)
_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    float: "number",
    int: "number",
    bool: "boolean",
    type(None): "null",
}


def conforms(value: Any, part: Schema, whole: Schema) -> bool:
    """Says quickly whether data passes our schema, so that a valid config need not import jsonschema."""
    if unknown := part.keys() - _KEYWORDS:
        raise NotImplementedError(f"the schema keywords {unknown}")
    if "$ref" in part:
        return conforms(value, whole["definitions"][part["$ref"].rpartition("/")[2]], whole)
    if "if" in part and not conforms(
        value, part.get("then" if conforms(value, part["if"], whole) else "else", {}), whole
    ):
        return False
    kind, types = _TYPES[type(value)], part.get("type", ())
    if types and kind not in ([types] if isinstance(types, str) else types):
        return False
    choices = [part["const"]] if "const" in part else part.get("enum")
    if choices and not any(choice == value and _TYPES[type(choice)] == kind for choice in choices):
        return False
    if kind == "array":
        return all(conforms(item, part.get("items", {}), whole) for item in value)
    return kind != "object" or (
        value.keys() >= set(part.get("required", ()))
        and all(_has_field(key, item, part, whole) for key, item in value.items())
    )


def _has_field(key: str, value: Any, part: Schema, whole: Schema) -> bool:
    own = [subschema for pattern, subschema in part.get("patternProperties", {}).items() if re.search(pattern, key)]
    own += [part["properties"][key]] if key in part.get("properties", ()) else []
    return all(
        subschema is not False and conforms(value, subschema, whole)
        for subschema in own or [part.get("additionalProperties", {})]
    )
