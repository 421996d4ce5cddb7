"""Going over many weights' values in bounded memory, with progress, and with threads for the large ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from modelgate.core import cpu_count, dtypes, progress
from modelgate.core.errors import UndecodableError
from modelgate.core.model import Weight

if TYPE_CHECKING:
    from modelgate.analysis.weights.accumulating import Accumulator

# Small enough to stay in the processor's cache, and large enough that threads seldom wait for Python's lock.
CHUNK_BYTES = 2**21
_WORTH_A_THREAD = 2**20


def for_each(
    weights: Sequence[Weight], work: Callable[[Weight], Iterable[int]], description: str, *, use_threads: bool = True
) -> None:
    """Runs `work` on each weight, on threads for the large ones. `work` yields the bytes that it has processed."""
    large = [
        weight
        for weight in weights
        if use_threads and weight.bytes >= _WORTH_A_THREAD and weight.values and weight.values.is_thread_safe
    ]
    with progress.track(description, sum(weight.bytes for weight in weights)) as advance, ExitStack() as stack:
        started = {}
        if len(large) > 1:
            from concurrent.futures import ThreadPoolExecutor

            pool = ThreadPoolExecutor(cpu_count.usable())
            stack.callback(pool.shutdown, cancel_futures=True)
            started = {weight: pool.submit(lambda weight: [sum(work(weight))], weight) for weight in large}
        for weight in weights:
            for done in started[weight].result() if weight in started else work(weight):
                advance(done)


def accumulate(accumulators: Mapping[Weight, Accumulator], description: str) -> dict[Weight, str]:
    """Feeds each weight to its accumulator. Returns the weights that cannot be decoded, with cause and remedy."""
    from modelgate.analysis.weights.accumulating import Feeder

    causes = {}

    def feed(weight: Weight) -> Iterator[int]:
        left = weight.bytes
        try:
            feeder = Feeder(weight, [accumulators[weight]])
            assert weight.values is not None
            for chunk in weight.values.read(dtypes.chunk_size(weight.dtype, CHUNK_BYTES)):
                feeder.add(chunk)
                left -= len(chunk)
                yield len(chunk)
            feeder.finish()
        except UndecodableError as error:
            causes[weight] = str(error)
        yield left

    for_each(list(accumulators), feed, description)
    return {weight: causes[weight] for weight in accumulators if weight in causes}
