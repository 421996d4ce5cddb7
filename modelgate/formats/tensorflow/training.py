"""This module detects dropout and batch normalization that are left in training mode."""

from itertools import islice

from modelgate.analysis.graph import wiring
from modelgate.core.model import Graph, Model, Op, TensorKey

# Operator names as `_kind` spells them, which makes TFLite's the same as TensorFlow's.
_ARITHMETIC = frozenset("add addv2 sub mul cast identity".split())
_THRESHOLDS, _MASKS = ("greaterequal", "floor"), ("mul", "select", "selectv2")
# What stands between a draw and its mask, or a mean and its variable, is a handful of operators.
_NEARBY = 16


def _kind(op: Op) -> str:
    return op.type.replace("_", "").lower()


def drops(model: Model, graph: Graph, draw: Op) -> bool:
    """True if a uniform random operator makes a dropout mask that the model applies."""
    name = draw.name.lower()
    if "initializer" in name or not ("dropout" in name or _becomes_a_mask(graph, draw)):
        return False
    if graph is model.main:
        return True
    # Keras's recurrent layers draw a mask in inference too, and then leave it unused.
    onward = wiring.reach(
        draw.outputs,
        lambda key: (out for op in graph.consumers.get("" if key is None else key, ()) for out in op.outputs),
    )
    return any(key in graph.outputs for key in onward)


def _becomes_a_mask(graph: Graph, draw: Op) -> bool:
    """True if random values are thresholded and then select or multiply, which is TensorFlow's dropout."""
    cuts = (user for user in _next_users(graph, draw) if _kind(user) in _THRESHOLDS)
    return any(_kind(user) in _MASKS for cut in cuts for user in _next_users(graph, cut))


def _next_users(graph: Graph, op: Op) -> list[Op]:
    """Returns the operators that read an operator's output, directly or after a little arithmetic."""
    found = wiring.readers(graph, op)[:_NEARBY]
    for user in found:
        if _kind(user) in _ARITHMETIC:
            found += wiring.readers(graph, user)[: _NEARBY - len(found)]
    return found


def uses_batch_statistics(graph: Graph, op: Op) -> bool:
    """True if an operator normalizes by the batch's statistics.

    The operator is a fused batch normalization, or the assignment that reveals an unfused one.
    """
    if op.type.startswith("Assign"):
        return _stores_a_moment(graph, op)
    return op.attributes.get("is_training") is True and not _is_layer_norm(graph, op)


def _stores_a_moment(graph: Graph, assignment: Op) -> bool:
    """True if an assignment stores a mean from `tf.nn.moments`.

    Other normalizations compute one too, but keep no running average of it.
    """

    def sources(key: TensorKey | None) -> tuple[TensorKey | None, ...]:
        op = wiring.producer(graph, key)
        return op.inputs if op and _kind(op) in _ARITHMETIC else ()

    ops = (wiring.producer(graph, key) for key in islice(wiring.reach(assignment.inputs[1:], sources), _NEARBY))
    means = (wiring.producer(graph, wiring.given(op, 0)) for op in ops if op and op.type == "Squeeze")
    return any(mean and mean.type == "Mean" for mean in means)


def _is_layer_norm(graph: Graph, op: Op) -> bool:
    """True if a fused batch normalization is really Keras's layer normalization.

    Keras reshapes each sample to a channel, normalizes with a scale that is not learned, and reshapes back.
    """
    kinds = [maker.type if (maker := wiring.producer(graph, key)) else None for key in op.inputs[:2]]
    is_reshaped = any(user.type == "Reshape" for user in wiring.readers(graph, op))
    return is_reshaped and kinds in (["Reshape", "Fill"], ["Reshape", "Const"])
