"""Whether an operator is dropout or batch normalization as they run in training."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

from modelgate.analysis import wiring
from modelgate.analysis.metrics import Analysis
from modelgate.analysis.usage import called_graphs
from modelgate.core.model import Graph, Model, Op, TensorKey

_ARITHMETIC = frozenset("Add AddV2 Sub Mul Cast Identity ADD MUL CAST".split())
_THRESHOLDS = frozenset("GreaterEqual Floor GREATER_EQUAL FLOOR".split())
_MASKS = frozenset("Mul Select SelectV2 MUL SELECT SELECT_V2".split())
# What stands between a draw and its mask, or a mean and its variable, is a handful of operators.
_NEARBY = 16


def drops(analysis: Analysis, graph: Graph, op: Op) -> bool:
    """For an ONNX `Dropout`, or a uniform draw elsewhere."""
    model = analysis.model
    if model.dialect == "onnx":
        ratio, training = wiring.given(op, 1), wiring.given(op, 2)
        if op.type != "Dropout" or training is None:
            return False
        return _is_set(model, graph, training) is True and (ratio is None or _is_set(model, graph, ratio) is not False)
    name = op.name.lower()
    if "initializer" in name or not ("dropout" in name or _becomes_a_mask(graph, op)):
        return False
    # Keras's recurrent layers draw a mask in inference too, and then leave it unused.
    return graph is model.main or not analysis.once(_sources_of_results)[graph.name].isdisjoint(op.outputs)


def _becomes_a_mask(graph: Graph, draw: Op) -> bool:
    """TensorFlow has no dropout operator: a draw is cut at a threshold, and then selects or multiplies."""
    cuts = (user for user in _next_users(graph, draw) if user.type in _THRESHOLDS)
    return any(user.type in _MASKS for cut in cuts for user in _next_users(graph, cut))


def _next_users(graph: Graph, op: Op) -> list[Op]:
    """Its readers, and those that follow them after a little arithmetic."""
    found = wiring.readers(graph, op)[:_NEARBY]
    for user in found:
        if user.type in _ARITHMETIC:
            found += wiring.readers(graph, user)[: _NEARBY - len(found)]
    return found


def _sources_of_results(analysis: Analysis) -> Mapping[str, set[TensorKey | None]]:
    """By called function, the tensors whose values flow into its results."""

    def sources(graph: Graph) -> set[TensorKey | None]:
        results: tuple[TensorKey | None, ...] = graph.outputs
        return set(wiring.reach(results, lambda key: op.inputs if (op := wiring.producer(graph, key)) else ()))

    graphs = (analysis.model.graphs[name] for name in analysis.once(called_graphs))
    return {graph.name: sources(graph) for graph in graphs if graph is not analysis.model.main}


def _is_set(model: Model, graph: Graph, key: TensorKey) -> bool | None:
    """Whether an ONNX scalar is not zero, or is the caller's to set. None if it is computed."""
    graph, key = wiring.origin(model, graph, key)
    weight = graph.tensor(key).weight
    if weight and weight.values:
        return any(next(weight.values.read(8), b""))
    return True if graph is model.main and key in graph.inputs else None


def uses_batch_statistics(analysis: Analysis, graph: Graph, op: Op) -> bool:
    """For a batch normalization; or for an assignment, which is how one that is spelt out in arithmetic shows."""
    if op.type.startswith("Assign"):
        return _stores_a_moment(graph, op)
    if analysis.model.dialect == "onnx":
        # Before opset 14, asking for the statistics is what selects training.
        return op.attributes.get("training_mode") == 1 or any(op.outputs[1:])
    return op.attributes.get("is_training") is True and not _is_layer_norm(graph, op)


def _stores_a_moment(graph: Graph, assignment: Op) -> bool:
    """`tf.nn.moments` squeezes a mean. Other normalizations use it too, but keep no running average of it."""

    def sources(key: TensorKey | None) -> tuple[TensorKey | None, ...]:
        op = wiring.producer(graph, key)
        return op.inputs if op and op.type in _ARITHMETIC else ()

    ops = (wiring.producer(graph, key) for key in islice(wiring.reach(assignment.inputs[1:], sources), _NEARBY))
    means = (wiring.producer(graph, wiring.given(op, 0)) for op in ops if op and op.type == "Squeeze")
    return any(mean and mean.type == "Mean" for mean in means)


def _is_layer_norm(graph: Graph, op: Op) -> bool:
    """Keras reshapes each sample to a channel, normalizes with a scale that is not learned, and reshapes back."""
    kinds = [maker.type if (maker := wiring.producer(graph, key)) else None for key in op.inputs[:2]]
    is_reshaped = any(user.type == "Reshape" for user in wiring.readers(graph, op))
    return is_reshaped and kinds in (["Reshape", "Fill"], ["Reshape", "Const"])
