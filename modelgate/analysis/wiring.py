"""Following a graph's edges."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from modelgate.core import limits
from modelgate.core.model import Graph, Model, Op, TensorKey

T = TypeVar("T", bound=Hashable)
_PLAIN_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def reach(start: Iterable[T], onward: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """The start and all that it leads to, each once, nearest first."""
    pending = list(dict.fromkeys(start))
    seen = set(pending)
    for item in pending:
        yield item
        for other in onward(item):
            if other not in seen:
                seen.add(other)
                pending.append(other)


def given(op: Op, place: int) -> TensorKey | None:
    """An input that may be left out."""
    return op.inputs[place] if place < len(op.inputs) else None


def producer(graph: Graph, key: TensorKey | None) -> Op | None:
    return None if key is None else graph.producers.get(key)


def readers(graph: Graph, op: Op) -> list[Op]:
    """The operators that take any of its outputs."""
    return [user for key in op.outputs if key is not None for user in graph.consumers.get(key, ())]


def origin(model: Model, graph: Graph, key: TensorKey) -> tuple[Graph, TensorKey]:
    """Where a value comes from, past `Identity` operators and out of ONNX bodies."""
    for _ in range(limits.NESTING_DEPTH):
        op = graph.producers.get(key)
        if op and op.type == "Identity" and (source := given(op, 0)) is not None:
            key = source
        elif graph.parent is None or defines(graph, key):
            break
        else:
            graph = model.graphs[graph.parent]
    return graph, key


def defines(graph: Graph, key: TensorKey) -> bool:
    """An ONNX body also reads the tensors of the graphs around it."""
    return key in graph.producers or key in graph.inputs or graph.tensor(key).weight is not None


def is_plain_call(op: Op) -> bool:
    """It runs one function, once, on its own inputs."""
    if not op.calls:
        return False
    called = op.calls[0].removeprefix("::")
    return op.type in (*_PLAIN_CALLS, called) or called.startswith(f"{op.type}:")
