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
        return {name: plain(value) for name, value in self.members().items()}

    def members(self) -> dict[str, Any]:
        """Returns the document's keys with the result's own values, which `plain` turns into JSON's."""
        record: Any = type(self)
        own = {name: getattr(self, name) for name in _field_names(record)}
        return {"kind": self.kind, "schema_version": self.schema_version, **own}


class OwnLayout:
    """A dataclass whose JSON has other keys than its fields."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError


def plain(value: Any) -> Any:
    """Returns a value in JSON's own types, with None for NaN and infinity."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Location):
        return value._asdict()
    if isinstance(value, (tuple, list)):
        # A model's histograms can hold millions of numbers.
        kinds = set(map(type, value))
        if kinds <= {str, int} or (kinds == {float} and math.isfinite(sum(value))):
            return list(value)
    elif isinstance(value, OwnLayout):
        return value.to_dict()
    elif is_dataclass(value):
        return {name: plain(getattr(value, name)) for name in _field_names(value.__class__)}
    elif isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value]


@cache
def _field_names(record: Any) -> list[str]:
    return [field.name for field in fields(record)]
