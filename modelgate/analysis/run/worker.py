"""The service in a runtime's own process."""

import importlib
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from modelgate.analysis.run.job import Driver, Job, ProfilingDriver
from modelgate.core import display
from modelgate.core.child import RefusedError

Feed = Sequence[Any]
# On a busy machine a longer run is interrupted more often, which would overstate a slowdown. The processor's time
# leaves that out, but on Windows it ticks too seldom.
_CLOCKS = (time.perf_counter,) if sys.platform == "win32" else (time.perf_counter, time.process_time)


class Worker:
    """Holds one model, or two that are timed against each other."""

    def __init__(self) -> None:
        self._drivers: list[Driver] = []
        self._feeds: dict[int, Sequence[Feed]] = {}

    def start(self, driver: str) -> str:
        """Imports the runtime of a further model, and returns its version."""
        self._drivers.append(importlib.import_module(driver).Driver())
        return str(self._drivers[-1].version)

    def ask(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        """Calls a method of the newest driver once for each argument, and returns the results."""
        with _refusing(self._drivers[-1]):
            call = getattr(self._drivers[-1], method)
            return [call(argument) for argument in arguments]

    def keep(self, side: int, feeds: Sequence[Feed]) -> None:
        """Keeps the inputs to time a model on, so that sending them is not timed."""
        self._feeds[side] = feeds

    def time(self, turns: Sequence[tuple[int, int]], repeats: int) -> list[float]:
        """Returns the seconds of one inference for each turn, which names a model and one of its inputs."""
        seconds = []
        for side, sample in turns:
            driver, feed = self._drivers[side], self._feeds[side][sample % len(self._feeds[side])]
            with _refusing(driver):
                started = [clock() for clock in _CLOCKS]
                for _ in range(repeats):
                    driver.run(feed)
                seconds.append(min(clock() - start for clock, start in zip(_CLOCKS, started, strict=True)) / repeats)
        return seconds

    def profile(self, side: int, job: Job, runs: int) -> dict[str, float]:
        """Returns the seconds that each type of operator takes in one inference, or nothing without a profiler."""
        driver, seconds = self._drivers[side], defaultdict[str, float](float)
        with _refusing(driver):
            if isinstance(driver, ProfilingDriver):
                for kind, taken in driver.profile(job, self._feeds[side][0], runs):
                    seconds[kind] += taken / runs
        return dict(seconds)


@contextmanager
def _refusing(driver: Driver) -> Iterator[None]:
    failures: tuple[type[Exception], ...] = (*driver.errors, MemoryError)
    try:
        yield
    except failures as error:
        words = " ".join(str(getattr(error, "message", error)).split()).rstrip(".") or type(error).__name__
        raise RefusedError(display.shorten(words, 400)) from error
