"""The JSON Schema of what `check`, `inspect` and `diff` write, made from the result types."""

from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

from modelgate.core.results.base import SCHEMA_VERSION
from modelgate.core.results.check import CheckResult
from modelgate.core.results.diff import DiffResult
from modelgate.core.results.fields import alternatives, fields, is_record
from modelgate.core.results.inspect import InspectResult
from modelgate.core.results.metrics import Metrics

Schema = dict[str, Any]
_DOCUMENTS = (CheckResult, InspectResult, DiffResult)
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def schema() -> Schema:
    definitions: dict[str, Schema] = {}
    by_kind = [
        {"if": {"properties": {"kind": {"const": document.kind}}}, "then": _describe(document, definitions)}
        for document in _DOCUMENTS
    ]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "modelgate's JSON output",
        "description": "What `--format json` writes. Later releases may add keys.",
        "type": "object",
        "required": ["kind", "schema_version"],
        "properties": {
            "kind": {"enum": [document.kind for document in _DOCUMENTS]},
            "schema_version": {"const": SCHEMA_VERSION},
        },
        "allOf": by_kind,
        "$defs": dict(sorted(definitions.items())),
    }


def _describe(hint: Any, definitions: dict[str, Schema]) -> Schema:
    if hint is Any:
        return {}
    members, origin = alternatives(hint), get_origin(hint)
    if all(member in _SCALARS for member in members):
        names = sorted(_SCALARS[member] for member in members)
        return {"type": names if names[1:] else names[0]}
    if members[1:]:
        return {"anyOf": [_describe(member, definitions) for member in members]}
    if origin is Literal:
        return {"enum": list(get_args(hint))}
    if origin is tuple:
        return {"type": "array", "items": _describe(get_args(hint)[0], definitions)}
    if origin is Mapping or hint is Metrics:
        values = float | None if hint is Metrics else get_args(hint)[1]
        return {"type": "object", "additionalProperties": _describe(values, definitions)}
    if not is_record(hint):
        raise TypeError(f"a result cannot hold {hint}")
    if hint.__name__ not in definitions:
        # The name is reserved first, since a type may hold itself.
        definitions[hint.__name__] = {}
        definitions[hint.__name__] = {
            "type": "object",
            "required": [field.name for field in fields(hint) if field.required],
            "properties": {field.name: _describe(field.hint, definitions) for field in fields(hint)},
        }
    return {"$ref": f"#/$defs/{hint.__name__}"}
