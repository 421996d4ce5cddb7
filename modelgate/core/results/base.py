"""What all results share."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

from modelgate.core.frozen import fields_of

SCHEMA_VERSION = 1


class Result:
    """A dataclass that is a whole JSON document."""

    kind: ClassVar[str]
    schema_version: ClassVar[int] = SCHEMA_VERSION

    def to_dict(self) -> dict[str, Any]:
        """The same data as `--format json`."""
        return {"kind": self.kind, "schema_version": self.schema_version, **plain(self)}


def plain(value: Any) -> Any:
    """As JSON's own types. JSON has no NaN or infinity."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if names := fields_of(value):
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value]
