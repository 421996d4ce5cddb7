"""A cache that also remembers failures, so that a damaged file is not read again for each question about it."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from modelgate.core.errors import ModelgateError

T = TypeVar("T")


class Memo:
    def __init__(self) -> None:
        self.values: dict[Any, Any] = {}
        self.errors: dict[Hashable, ModelgateError] = {}

    def get(self, key: Hashable, work: Callable[[], T]) -> T:
        """Returns what `work` returned for this key, or raises its error again. Only the first call runs it."""
        if key in self.errors:
            raise self.errors[key]
        if key not in self.values:
            try:
                self.values[key] = work()
            except ModelgateError as error:
                self.errors[key] = error
                raise
        value: T = self.values[key]
        return value

    def clear(self) -> None:
        self.values.clear()
        self.errors.clear()
