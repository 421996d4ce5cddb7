"""Lets long work report its progress without printing. The command line installs a display; the API has none."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]


@contextmanager
def silent(description: str, total: int) -> Iterator[Advance]:
    yield lambda done: None


DISPLAY: ContextVar[Display] = ContextVar("display", default=silent)


def track(description: str, total: int) -> AbstractContextManager[Advance]:
    return DISPLAY.get()(description, total)


# For what a user must hear before the work starts, such as the size of a download.
NOTICE: ContextVar[Callable[[str], None]] = ContextVar("notice", default=lambda text: None)


def announce(text: str) -> None:
    NOTICE.get()(text)
