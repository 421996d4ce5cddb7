"""The fields of the result types, as the loader and the JSON Schema both see them."""

import dataclasses
import types
import typing
from functools import cache
from typing import Any, NamedTuple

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


class Field(NamedTuple):
    name: str
    hint: Any
    required: bool
    # `dataclasses.MISSING` if it has none.
    default: Any


@cache
def fields(record: Any) -> tuple[Field, ...]:
    hints, required = typing.get_type_hints(record), _REQUIRED.get(record.__name__, "").split()
    return tuple(
        Field(field.name, hints[field.name], field.name in required, _default(field))
        for field in dataclasses.fields(record)
        if field.repr
    )


def _default(field: dataclasses.Field[Any]) -> Any:
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def alternatives(hint: Any) -> tuple[Any, ...]:
    """The members of a union, or the one type."""
    return typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else (hint,)
