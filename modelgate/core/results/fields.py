"""The fields of the result types, as the loader and the JSON Schema both see them."""

import dataclasses
import types
import typing
from functools import cache
from typing import Any, NamedTuple

from modelgate.core.errors import Location
from modelgate.core.results import diff

# The keys that every document has. A key that is added later never joins them, so that older documents stay valid.
_REQUIRED = {
    "CheckResult": "status models",
    "ModelResult": "path status",
    "Finding": "rule kind severity message",
    "Location": "file line",
    "Skipped": "rule reason",
    "Side": "path",
    "InspectResult": "path format metrics",
    "PortInfo": "name",
    "WeightInfo": "name kind dtype shape params bytes",
    "DiffResult": "",
    "WeightChange": "name change old_bytes new_bytes",
    "CountChange": "old new",
    "InterfaceChange": "change role",
}


class RecordField(NamedTuple):
    name: str
    hint: Any
    required: bool
    # `dataclasses.MISSING` if it has none.
    default: Any


@cache
def fields(record: Any) -> tuple[RecordField, ...]:
    # `check` imports the types of `diff` only for type checking, to start sooner.
    hints, required = typing.get_type_hints(record, localns=vars(diff)), _REQUIRED.get(record.__name__, "").split()
    if dataclasses.is_dataclass(record):
        defaults = {field.name: _default(field) for field in dataclasses.fields(record) if field.repr}
    else:
        defaults = dict.fromkeys(record._fields, dataclasses.MISSING)
    return tuple(RecordField(name, hints[name], name in required, default) for name, default in defaults.items())


def is_record(hint: Any) -> bool:
    """Says whether a type is a JSON object with fixed keys."""
    return dataclasses.is_dataclass(hint) or hint is Location


def _default(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def alternatives(hint: Any) -> tuple[Any, ...]:
    """Returns the members of a union type, or the type itself."""
    return typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else (hint,)
