"""The errors of a run, collected so that one bad config in a monorepo does not hide the other models' results."""

from collections.abc import Iterator
from contextlib import contextmanager

from modelgate.core.errors import ConfigError, ModelgateError


class Errors(dict[str, ModelgateError]):
    """A run's errors, by the path to report each under."""

    def add(self, path: str, error: ModelgateError) -> None:
        if isinstance(error, ConfigError):
            # A config error is listed under the file to edit, with that file's other mistakes.
            path = error.mistakes[0].location.file
            if isinstance(known := self.get(path), ConfigError):
                self[path] = ConfigError.joined((known, error))
        self.setdefault(path, error)

    @contextmanager
    def guard(self, path: str) -> Iterator[None]:
        try:
            yield
        except ModelgateError as error:
            self.add(path, error)
