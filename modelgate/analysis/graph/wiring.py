"""Following a graph's edges."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from modelgate.core import limits
from modelgate.core.dialect import Dialect
from modelgate.core.model import Graph, Op, TensorKey

T = TypeVar("T", bound=Hashable)


def reach(start: Iterable[T], onward: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Yields the start and all that it leads to, each once, nearest first."""
    pending = list(dict.fromkeys(start))
    seen = set(pending)
    for item in pending:
        yield item
        for other in onward(item):
            if other not in seen:
                seen.add(other)
                pending.append(other)


def given(op: Op, place: int) -> TensorKey | None:
    """Returns an operator's input at an index, or None if it is left out."""
    return op.inputs[place] if place < len(op.inputs) else None


def producer(graph: Graph, key: TensorKey | None) -> Op | None:
    return None if key is None else graph.producers.get(key)


def readers(graph: Graph, op: Op) -> list[Op]:
    """Returns the operators that take any output of this operator."""
    return [user for key in op.outputs if key is not None for user in graph.consumers.get(key, ())]


def origin(dialect: Dialect, graph: Graph, key: TensorKey) -> tuple[Graph, TensorKey]:
    """Returns the graph and the tensor that a value first comes from, skipping copies and leaving nested subgraphs."""
    for _ in range(limits.NESTING_DEPTH):
        op = graph.producers.get(key)
        if op and "copies" in dialect.describe(op).traits and (source := given(op, 0)) is not None:
            key = source
        elif graph.parent is None or defines(graph, key):
            break
        else:
            graph = dialect.model.graphs[graph.parent]
    return graph, key


def defines(graph: Graph, key: TensorKey) -> bool:
    """Says whether a tensor is the graph's own. A nested body also reads those of the graphs around it."""
    return key in graph.producers or key in graph.inputs or graph.tensor(key).weight is not None


def present(op: Op, places: Iterable[int]) -> list[TensorKey]:
    return [key for place in places if (key := given(op, place)) is not None]


def upstream(graph: Graph, op: Op, most: int = 8) -> Iterator[Op]:
    """Yields an operator, the one that computes its first input that is not a weight, and so on."""
    for _ in range(most):
        yield op
        computed = [
            key for key in op.inputs if key is not None and key in graph.producers and not graph.tensor(key).weight
        ]
        if not computed:
            return
        op = graph.producers[computed[0]]
