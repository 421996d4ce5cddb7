"""The process that runs a model. See `_converse` in this package for what it says."""

from __future__ import annotations

import importlib
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from modelgate.core import display
from modelgate.core.errors import ModelgateError
from modelgate.core.results.summarize import Unobserved
from modelgate.runtimes import samples
from modelgate.runtimes.job import Job, Observation
from modelgate.runtimes.samples import Array
from modelgate.runtimes.tally import Tally


class Session(Protocol):
    version: str
    # What the runtime raises when it cannot load or run a model.
    errors: tuple[type[Exception], ...]

    def load(self, job: Job) -> None: ...

    def run(self, feed: Sequence[Array]) -> Iterable[tuple[Array | None, Array]]:
        """Given a value for each input, each site's input (None if it is fused) and output."""


def main() -> None:
    # Runtimes print from C as well, so the descriptor itself goes to the log.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(message: object) -> None:
        pickle.dump(message, answers)
        answers.flush()

    try:
        send(work(pickle.load(sys.stdin.buffer), send))
    except ModelgateError as error:
        send(ModelgateError(str(error)))


def work(job: Job, tell: Callable[[int], None]) -> Observation:
    # Before the runtime is imported, which can take seconds.
    batches = samples.load(job.samples, job.path, job.inputs)
    tell(batches.runs)
    session: Session = importlib.import_module(f"{__package__}.{job.runtime.driver}").Session()
    with _failures(job, session, "load it"):
        session.load(job)
    tallies = [Tally(site) for site in job.sites]
    for feed in batches.feeds():
        shapes = display.listing([display.shape(values.shape) for values in feed])
        with _failures(job, session, f"run it on {shapes} from {job.samples}"):
            for tally, (before, after) in zip(tallies, session.run(feed), strict=True):
                tally.add(before, after)
        tell(1)
    summaries = [tally.summary() for tally in tallies]
    return Observation(
        tuple(each for each in summaries if each.count),
        tuple(
            Unobserved(each.name, "it was empty for every sample; try others") for each in summaries if not each.count
        ),
        batches.notes,
        f"{job.runtime.title} {session.version}",
        batches.samples,
    )


@contextmanager
def _failures(job: Job, session: Session, action: str) -> Iterator[None]:
    failures: tuple[type[Exception], ...] = (*session.errors, MemoryError)
    try:
        yield
    except failures as error:
        words = " ".join(str(getattr(error, "message", error)).split()).rstrip(".") or type(error).__name__
        cause = f"{job.runtime.title} {session.version} could not {action}: {display.shorten(words, 400)}"
        raise ModelgateError(f"{job.path}: {cause}. {job.remedy}") from error
