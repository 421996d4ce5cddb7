"""This module checks many models in parallel, in forked worker processes."""

import multiprocessing
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from modelgate.core import progress

T = TypeVar("T")
_AT_A_TIME = 4
# Set in each forked worker, because the closure cannot be pickled.
_work: list[Callable[[str], Any]] = []


def each(work: Callable[[str], T], paths: Sequence[str], count: int) -> Iterator[T]:
    """Yields `work(path)` for each path in order, computed by `count` forked workers.

    If the workers cannot start, or one is killed, this process does the rest.
    """
    done = 0
    with (
        suppress(OSError, BrokenExecutor, NotImplementedError),
        tempfile.TemporaryDirectory(prefix="modelgate-") as own,
    ):
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (work, own))
        try:
            for result in pool.map(_do, paths, chunksize=_AT_A_TIME):
                done += 1
                yield result
        finally:
            pool.shutdown(cancel_futures=True)
    yield from map(work, paths[done:])


def _start(work: Callable[[str], Any], scratch: str) -> None:
    _work.append(work)
    # A worker exits without cleaning up, so its temporary files go in a folder that the parent deletes.
    tempfile.tempdir = scratch
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    progress.DISPLAY.set(progress.silent)


def _do(path: str) -> Any:
    return _work[0](path)
