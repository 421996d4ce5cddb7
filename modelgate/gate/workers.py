"""This module checks many models in parallel, in forked worker processes."""

import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar, cast

from modelgate.core import child, progress

T = TypeVar("T")
_AT_A_TIME = 4


class _Worker:
    """Does the work in a forked process, until it is interrupted."""

    def __init__(self, work: Callable[[str], Any]) -> None:
        self._work, self._is_busy, self._is_interrupted = work, False, False

    def do(self, path: str) -> Any:
        try:
            self._is_busy = True
            if self._is_interrupted:
                raise KeyboardInterrupt
            return self._work(path)
        finally:
            self._is_busy = False

    def interrupt(self, *_: object) -> None:
        was_interrupted, self._is_interrupted = self._is_interrupted, True
        # Half an answer in the pipe would hang the pool, so nothing but the work is broken off. A terminal and the
        # parent both send a signal, and the second would break off the clean-up that the first began.
        if self._is_busy and not was_interrupted:
            raise KeyboardInterrupt


# Set in each forked process, because the closure cannot be pickled.
_workers: list[_Worker] = []


def each(work: Callable[[str], T], paths: Sequence[str], count: int) -> Iterator[T]:
    """Yields `work(path)` for each path in order, computed by `count` forked workers.

    If the workers cannot start, or one is killed, this process does the rest.
    """
    done, others = 0, set(multiprocessing.active_children())
    with (
        suppress(OSError, BrokenExecutor, NotImplementedError),
        tempfile.TemporaryDirectory(prefix="modelgate-") as own,
    ):
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (work, own, os.getpid()))
        try:
            for result in pool.map(_do, paths, chunksize=_AT_A_TIME):
                done += 1
                yield result
        finally:
            if done < len(paths):
                _interrupt(set(multiprocessing.active_children()) - others)
            pool.shutdown(cancel_futures=True)
    yield from map(work, paths[done:])


def _interrupt(processes: Iterable[BaseProcess]) -> None:
    """Tells the workers to drop their work, which the pool would otherwise wait for."""
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(cast(int, process.pid), signal.SIGINT)


def _start(work: Callable[[str], Any], scratch: str, parent: int) -> None:
    _workers.append(worker := _Worker(work))
    signal.signal(signal.SIGINT, worker.interrupt)
    # The pool ends a worker with this signal.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    child.end_with(parent)
    # A worker exits without cleaning up, so its temporary files go in a folder that the parent deletes.
    tempfile.tempdir = scratch
    progress.DISPLAY.set(progress.silent)


def _do(path: str) -> Any:
    return _workers[0].do(path)
