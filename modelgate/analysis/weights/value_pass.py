"""One streaming pass over weights' values, in bounded memory. Import this lazily: it loads NumPy."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from modelgate.analysis.weights.values import Array, load, stored_chunks
from modelgate.core import cores, progress
from modelgate.core.errors import UndecodableError
from modelgate.core.model import TensorAttribute, Values, Weight

# Small enough to stay in the processor's cache, and large enough that threads seldom wait for Python's lock.
_CHUNK_BYTES = 2**21
_WORTH_A_THREAD = 2**20


class Accumulator(Protocol):
    """Sees every element of one weight. Arrays are flat, read-only, never empty, and of the dtype as stored."""

    def add(self, chunk: Array) -> None:
        """The next stored elements."""

    def add_implied(self, element: Array, count: int) -> None:
        """After the stored ones, `count` more that all equal the one in `element`. `count` can be huge."""


def scan(accumulators: Mapping[Weight, Sequence[Accumulator]], description: str) -> dict[Weight, str]:
    """Read each weight once, for all its accumulators. Gives those that cannot be decoded, with cause and remedy."""
    wanted = {weight: own for weight, own in accumulators.items() if own}
    large = [each for each in wanted if each.bytes >= _WORTH_A_THREAD and each.values and each.values.is_thread_safe]
    with progress.track(description, sum(weight.params for weight in wanted)) as advance:
        pool, undecodable = ThreadPoolExecutor(cores.usable()), {}
        try:
            started = {weight: pool.submit(_feed, weight, wanted[weight], lambda done: None) for weight in large}
            for weight, own in wanted.items():
                try:
                    if weight in started:
                        started[weight].result()
                        advance(weight.params)
                    else:
                        _feed(weight, own, advance)
                except UndecodableError as error:
                    undecodable[weight] = str(error)
                    advance(weight.params)
        finally:
            pool.shutdown(cancel_futures=True)
    return undecodable


def _feed(weight: Weight, accumulators: Sequence[Accumulator], advance: Callable[[int], None]) -> None:
    left, last = weight.params, None
    for chunk in stored_chunks(weight, _CHUNK_BYTES):
        if len(chunk):
            for accumulator in accumulators:
                accumulator.add(chunk)
            left, last = left - len(chunk), chunk[-1:]
            advance(len(chunk))
    if left > 0:
        repeats = weight.values is not None and weight.values.rest == "last"
        element = last if repeats and last is not None else _zero(weight.dtype)
        for accumulator in accumulators:
            accumulator.add_implied(element, left)
        advance(left)


def _zero(dtype: str) -> Array:
    nothing_stored = Values(lambda size: iter(()))
    return load(TensorAttribute(dtype, (1,), nothing_stored))
