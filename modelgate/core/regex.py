"""Regular expressions that are compiled when they are first used. A quick run uses few of those that it imports."""

import re
from typing import TYPE_CHECKING, Any

__all__ = ["lazy"]


class _Lazy:
    def __init__(self, pattern: Any, flags: int = 0) -> None:
        self._given = pattern, flags

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(re.compile(*self._given), name))
        return found


if TYPE_CHECKING:
    from re import compile as lazy
else:
    lazy = _Lazy
