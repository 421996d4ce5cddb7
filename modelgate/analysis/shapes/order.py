"""The order in which a graph's operators run, and which of them one inference needs."""

import heapq
from collections.abc import Container, Iterator, Mapping, Sequence

from modelgate.core.dialect import Dialect
from modelgate.core.facts import Frame, Step
from modelgate.core.model import Graph, Op


def running_order(
    graph: Graph, back_edges: Container[str], waits: Mapping[str, str]
) -> tuple[Sequence[Op], Sequence[Op]]:
    """Sorts a graph topologically. Returns the sorted operators, and those that a cycle blocks.

    Operators of the types in `back_edges` close loops, and `waits` names further operators that one must follow.
    """
    ops = graph.ops
    if not waits and graph.is_sorted:
        return ops, ()
    by_output = {key: at for at, op in enumerate(ops) if op.type not in back_edges for key in op.outputs}
    by_output.pop(None, None)
    by_name: dict[str | None, int] = {op.name: at for at, op in enumerate(ops)}

    def sources(op: Op) -> Iterator[int]:
        yield from (by_output[key] for key in op.inputs + op.captures if key in by_output)
        yield from (by_name[name] for name in (*op.control_inputs, waits.get(op.name)) if name in by_name)

    waiting = [0] * len(ops)
    followers: list[list[int]] = [[] for _ in ops]
    for at, op in enumerate(ops):
        for source in sources(op):
            waiting[at] += 1
            followers[source].append(at)
    ready, order = [at for at, left in enumerate(waiting) if not left], []
    while ready:
        at = heapq.heappop(ready)
        order.append(ops[at])
        for follower in followers[at]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, follower)
    return order, [op for op, left in zip(ops, waiting, strict=True) if left]


def cycle_in(graph: Graph, back_edges: Container[str]) -> list[Op]:
    """Returns the operators of one cycle in the order of their edges, or none if the graph has no cycle."""
    stuck = running_order(graph, back_edges, {})[1]
    by_output = {key: op for op in stuck if op.type not in back_edges for key in op.outputs if key is not None}
    by_name = {op.name: op for op in stuck}
    path: dict[int, Op] = {}
    op = stuck[0] if stuck else None
    # Each stuck operator waits for another, so walking back from any of them comes round.
    while op and id(op) not in path:
        path[id(op)] = op
        sources = (by_output.get(key) for key in op.inputs + op.captures if key is not None)
        op = next(filter(None, (*sources, *map(by_name.get, op.control_inputs))), None)
    return list(path.values())[list(path).index(id(op)) :][::-1] if op else []


def needed_steps(dialect: Dialect, frame: Frame) -> Sequence[Step]:
    """Returns the operators of a graph that an inference executes: in TensorFlow, only those that the outputs need.

    A function counts whole, as tfprof counts it, unless it has a loop: Keras traces a spare iteration beside each.
    """
    graph, model = frame.graph, dialect.model
    if not dialect.runs_on_demand or model.signature is None:
        return frame.steps
    if graph is not model.main and not any(
        step.frames and dialect.describe(step.op).family == "loop" for step in frame.steps
    ):
        return frame.steps
    by_name, producers, fed = {op.name: op for op in graph.ops}, graph.producers, set(graph.inputs)
    pending = [producers[key].name for key in graph.outputs if key in producers and key not in fed]
    pending += graph.control_outputs
    needed = set()
    while pending:
        name = pending.pop()
        if name not in needed and name in by_name:
            needed.add(name)
            op = by_name[name]
            pending += [producers[key].name for key in op.inputs if key and key in producers and key not in fed]
            pending += op.control_inputs
    return [step for step in frame.steps if step.op.name in needed]
