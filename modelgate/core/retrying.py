"""Repeats a request that failed for a reason that may pass."""

import itertools
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
E = TypeVar("E", bound=Exception)


def retry(work: Callable[[], T], failure: type[E], pause_after: Callable[[E, int], float]) -> T:
    """Calls `work` until it returns. `pause_after` gets each failure and its number from 1; it raises to give up."""
    attempts = itertools.count(1)
    while True:
        try:
            return work()
        except failure as error:
            seconds = pause_after(error, next(attempts))
        time.sleep(seconds)
