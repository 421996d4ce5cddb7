"""The planner of the arena's head: when each buffer is alive, and where the greedy planner puts it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from modelgate.core import limits
from modelgate.core.model import Graph, Op, TensorKey
from modelgate.formats.tflite.micro.needs import UnsizedError

NEVER = -1
_TICKS_PER_BUCKET = 8
_MOST_COMPARISONS = 20_000_000


@dataclass(slots=True, eq=False)
class Buffer:
    name: str
    # A multiple of 16.
    size: int
    is_scratch: bool = False
    offset: int = NEVER
    first: int = NEVER
    last: int = NEVER


class Clock:
    """A counter of buffer lifetimes, which advances before each operator and before each graph that one calls."""

    def __init__(
        self,
        graphs: Mapping[str, Graph],
        tensors: Mapping[str, Mapping[TensorKey | None, Buffer]],
        scratch: Mapping[int, Sequence[Buffer]],
    ) -> None:
        """Takes each graph's buffers by tensor, and each operator's scratch buffers by the operator's id."""
        self._graphs, self._tensors, self._scratch = graphs, tensors, scratch
        self._now = 0
        # The operator that runs at each tick.
        self.ops: dict[int, Op] = {}

    def walk(self, graph: Graph, depth: int = 0) -> None:
        if depth > limits.NESTING_DEPTH or self._now > 2 * limits.OPERATORS:
            raise UnsizedError("its subgraphs call each other too deeply or too often to follow")
        own = self._tensors[graph.name]
        self._use(own, graph.inputs, is_born=True)
        for op in graph.ops:
            start = self._now = self._now + 1
            self.ops[start] = op
            self._use(own, op.outputs, is_born=True)
            for name in op.calls:
                self._now += 1
                self.walk(self._graphs[name], depth + 1)
            self._use(own, op.inputs + op.outputs)
            for buffer in self._scratch.get(id(op), ()):
                buffer.first, buffer.last = start if buffer.first == NEVER else buffer.first, self._now
        self._use(own, graph.outputs, is_born=True)

    def _use(
        self, own: Mapping[TensorKey | None, Buffer], keys: Sequence[TensorKey | None], is_born: bool = False
    ) -> None:
        for buffer in filter(None, map(own.get, keys)):
            buffer.last = self._now
            if is_born and buffer.first == NEVER:
                buffer.first = self._now


def place(buffers: Sequence[Buffer]) -> None:
    """Gives each buffer an offset, unless it has one.

    The largest goes first, the later of equals before the earlier, each as low as it fits.
    """
    placed, work = defaultdict[int, list[Buffer]](list), 0
    for buffer in sorted(buffers, key=lambda unplaced: (unplaced.offset != NEVER, unplaced.size))[::-1]:
        first, last = buffer.first, buffer.last
        buckets = [placed[index] for index in range(first // _TICKS_PER_BUCKET, last // _TICKS_PER_BUCKET + 1)]
        if (work := work + len(buckets) + sum(map(len, buckets))) > _MOST_COMPARISONS:
            raise UnsizedError("it has too many tensors alive at once to plan")
        if buffer.offset == NEVER:
            others = {
                (other.offset, other.size)
                for bucket in buckets
                for other in bucket
                if other.first <= last and first <= other.last
            }
            buffer.offset = 0
            for offset, size in sorted(others):
                if offset - buffer.offset >= buffer.size:
                    break
                buffer.offset = max(buffer.offset, offset + size)
        for bucket in buckets:
            bucket.append(buffer)
