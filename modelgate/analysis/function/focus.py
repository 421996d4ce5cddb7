"""Finds the part of a large graph that an edit can have changed, so that the rest need not be compared."""

from collections.abc import Iterator, Mapping

from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.graph import wiring
from modelgate.core.model import Graph, Op, TensorKey

# A smaller graph is compared whole.
LEAST_OPERATORS = 1000


def tensors(old: Snapshot, new: Snapshot) -> set[TensorKey] | None:
    """Returns the tensors from the layers before each changed operator to the layers after it, or None for all."""
    if not (old.origin and new.origin) or old.dialect != new.dialect or old.opsets != new.opsets:
        return None
    graphs = [graph for side in (old.origin, new.origin) for graph in side.model.graphs.values()]
    if len(graphs) != 2 or len(graphs[1].ops) < LEAST_OPERATORS or old.contract.inputs != new.contract.inputs:
        return None
    changed = set(_changed(old, new, *graphs))
    if 10 * len(changed) > len(graphs[1].ops):
        return None
    describe = new.origin.dialect.describe

    def data_of_layer(graph: Graph, op: Op) -> TensorKey | None:
        """Returns the data that an operator multiplies with a stored kernel, if it does."""
        operator = describe(op)
        kernels = wiring.present(op, operator.kernels)
        return wiring.given(op, operator.data) if kernels and graph.tensor(kernels[0]).weight else None

    def after(key: TensorKey) -> Iterator[TensorKey]:
        for graph in graphs:
            source = graph.producers.get(key)
            if key in changed or source is None or data_of_layer(graph, source) is None:
                yield from (own for op in graph.consumers.get(key, ()) for own in op.outputs if own is not None)

    def before(key: TensorKey) -> Iterator[TensorKey]:
        for graph, op in ((graph, graph.producers[key]) for graph in graphs if key in graph.producers):
            boundary = None if key in affected else data_of_layer(graph, op)
            yield from (own for own in op.inputs + op.outputs if own is not None and own != boundary)

    affected = set(wiring.reach(changed, after))
    # A layer's bias may be an operator of its own.
    biases = [own for key in affected for graph in graphs for op in graph.consumers.get(key, ()) for own in op.outputs]
    return set(wiring.reach([*affected, *filter(None, biases), *graphs[0].outputs, *graphs[1].outputs], before))


def _changed(old: Snapshot, new: Snapshot, before: Graph, after: Graph) -> Iterator[TensorKey]:
    """Yields the tensors that only one version has, or that the two store or compute in different ways."""
    yield from before.producers.keys() ^ after.producers.keys()
    for key, op in after.producers.items():
        other = before.producers.get(key)
        if other and _meaning(other) != _meaning(op):
            yield key
    for key in {key for key, _ in _stored(old, before).items() ^ _stored(new, after).items()}:
        yield key
        yield from (own for op in after.consumers.get(key, ()) for own in op.outputs if own is not None)


def _meaning(op: Op) -> object:
    return op.type, op.inputs, op.outputs, op.details.attributes


def _stored(snapshot: Snapshot, graph: Graph) -> Mapping[TensorKey, object]:
    digests = {source: own.digest for source, own in zip(snapshot.sources, snapshot.weights, strict=True)}
    return {
        key: (
            tensor.shape,
            tensor.weight and digests[tensor.weight],
            tensor.quantization and tuple(tensor.quantization.scales[:1]),
        )
        for key, tensor in graph.tensors.items()
        if tensor.weight or tensor.quantization
    }
