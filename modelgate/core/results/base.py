"""What all results share."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, ClassVar

from modelgate.core.errors import Location

SCHEMA_VERSION = 1


class Result:
    """A dataclass that is a whole JSON document."""

    kind: ClassVar[str]
    schema_version: ClassVar[int] = SCHEMA_VERSION

    def to_dict(self) -> dict[str, Any]:
        """Returns the same data as `--format json`."""
        return {"kind": self.kind, "schema_version": self.schema_version, **plain(self)}


def plain(value: Any) -> Any:
    """Returns a value in JSON's own types, with None for NaN and infinity."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Location):
        return value._asdict()
    if is_dataclass(value):
        return {name: plain(getattr(value, name)) for name in _field_names(value.__class__)}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value]


@cache
def _field_names(record: Any) -> list[str]:
    return [field.name for field in fields(record)]
