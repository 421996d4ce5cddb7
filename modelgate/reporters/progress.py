"""Progress bars on stderr, for work that turns out to be slow."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from modelgate.core.display import inert
from modelgate.core.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

# Quick runs pay neither for a flickering bar nor for importing rich.
_PATIENCE_SECONDS = 0.5


class Bars:
    def __init__(self) -> None:
        self._progress: Progress | None = None

    @contextmanager
    def __call__(self, description: str, total: int) -> Iterator[Advance]:
        started, completed = time.monotonic(), 0
        task: TaskID | None = None

        def advance(done: int) -> None:
            nonlocal completed, task
            completed += done
            if task is None and time.monotonic() - started > _PATIENCE_SECONDS:
                task = self._start().add_task(inert(description), total=total)
            if task is not None:
                self._start().update(task, completed=completed)

        try:
            yield advance
        finally:
            if task is not None and self._progress:
                self._progress.remove_task(task)
                if not self._progress.tasks:
                    self._progress.stop()
                    self._progress = None

    def _start(self) -> Progress:
        if self._progress is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

            name = TextColumn("{task.description}", markup=False)
            parts = (name, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
            self._progress = Progress(*parts, console=Console(stderr=True), transient=True)
            self._progress.start()
        return self._progress
