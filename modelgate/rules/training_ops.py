"""Operators that only training needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from modelgate import display
from modelgate.analysis.metrics import Analysis
from modelgate.analysis.usage import called_graphs, running_ops
from modelgate.model import Graph, Model, Op, TensorKey
from modelgate.rules.rule import NotApplicableError, Outcome, Problem, Target, rule

# Not `*BackpropInput`, which is also the transposed convolution, nor `StopGradient`, which passes its input on.
_GRADIENTS = (
    r".+Grad(V\d|With\w+|Boxes|Image)?|.+BackpropFilter(V2)?|.*CudnnRNNBackprop(V\d)?|.*BroadcastGradientArgs"
    r"|.*(Symbolic|FakeQuant\w+|training::)Gradient"
)
_UPDATES = (
    r"(Flex)?(Resource)?(Sparse)?Apply(Ada|AddSign|CenteredRMS|Ftrl|Gradient|KerasMom|Momentum|PowerSign|Proximal|RMS)\w*"
    r"|ai\.onnx\.preview\.training::(Adam|Adagrad|Momentum)|com\.microsoft::\w+Optimizer(V\d)?"
)
_DROPOUT = r"Dropout|(Flex)?(Stateless)?RandomUniform(V2)?|RANDOM_UNIFORM"
_BATCH_NORM = r"BatchNormalization|FusedBatchNorm(V\d)?"
_MOST_HOPS = 8


def _always(analysis: Analysis, graph: Graph, op: Op) -> bool:
    return True


def _drops(analysis: Analysis, graph: Graph, op: Op) -> bool:
    model = analysis.model
    if model.dialect != "onnx":
        # TensorFlow has no dropout operator, but always draws the mask in a scope of that name.
        if "dropout" not in op.name.lower() or "initializer" in op.name.lower():
            return False
        # Keras's recurrent layers draw a mask in inference too, and then leave it unused.
        return graph is model.main or not analysis.once(_sources_of_results)[graph.name].isdisjoint(op.outputs)
    ratio, training = (*op.inputs[1:3], None, None)[:2]
    if op.type != "Dropout" or training is None:
        return False
    return _is_set(model, graph, training) is True and (ratio is None or _is_set(model, graph, ratio) is not False)


def _sources_of_results(analysis: Analysis) -> Mapping[str, set[TensorKey | None]]:
    """By called function, the tensors whose values flow into its results."""
    found = {}
    for name in analysis.once(called_graphs):
        graph = analysis.model.graphs[name]
        pending: list[TensorKey | None] = list(graph.outputs if graph is not analysis.model.main else ())
        found[name] = seen = set(pending)
        for key in pending:
            if key is not None and (op := graph.producers.get(key)):
                pending += set(op.inputs) - seen
                seen.update(op.inputs)
    return found


def _is_set(model: Model, graph: Graph, key: TensorKey) -> bool | None:
    """Whether an ONNX scalar is not zero, or is the caller's to set. None if it is computed."""
    for _ in range(_MOST_HOPS):
        weight, op = graph.tensor(key).weight, graph.producers.get(key)
        if weight and weight.values:
            return any(next(weight.values.read(8), b""))
        if op and op.type == "Identity" and op.inputs and op.inputs[0]:
            key = op.inputs[0]
        elif op or key in graph.inputs or graph.parent is None:
            return True if graph is model.main and key in graph.inputs else None
        else:
            graph = model.graphs[graph.parent]
    return None


def _uses_batch_statistics(analysis: Analysis, graph: Graph, op: Op) -> bool:
    if analysis.model.dialect == "onnx":
        # Before opset 14, asking for the statistics is what selects training.
        return op.attributes.get("training_mode") == 1 or any(op.outputs[1:])
    return op.attributes.get("is_training") is True and not _is_layer_norm(graph, op)


def _is_layer_norm(graph: Graph, op: Op) -> bool:
    """Keras reshapes each sample to a channel, normalizes with a scale that is not learned, and reshapes back."""
    makers = [graph.producers.get(key or "") for key in op.inputs[:2]]
    users = graph.consumers.get(op.outputs[0] or "", ()) if op.outputs else ()
    kinds = [maker and maker.type for maker in makers]
    return kinds in (["Reshape", "Fill"], ["Reshape", "Const"]) and any(user.type == "Reshape" for user in users)


_EXPORT = "export the inference graph alone"
_EVALUATE = "export in inference mode: training=False in Keras, model.eval() in PyTorch"
_KINDS: dict[str, tuple[str, Callable[[Analysis, Graph, Op], bool], str, str]] = {
    "gradients": (_GRADIENTS, _always, "gradients are computed", _EXPORT),
    "updates": (_UPDATES, _always, "an optimizer updates the weights", _EXPORT),
    "dropout": (_DROPOUT, _drops, "dropout can drop values at random", _EVALUATE),
    "batch-norm": (_BATCH_NORM, _uses_batch_statistics, "batch normalization is in training mode", _EVALUATE),
}


@rule("training-ops")
def training_ops(target: Target) -> Outcome:
    """Flags gradients, optimizer updates, live dropout, and batch normalization in training mode.

    ## Why
    Dropout makes the answers random, and batch statistics make each depend on the rest of its batch. The model still
    runs, only worse. Gradients and updates add size, and converters and lean runtimes refuse them.

    ## Fix
    Export after `model.eval()` or with `training=False`, and from a graph that has no optimizer. The subjects are
    `gradients`, `updates`, `dropout` and `batch-norm`.

    Not flagged: `Conv2DBackpropInput` and its kin, which are also the transposed convolution; Keras's layer
    normalization, a fused batch norm in training mode; an ONNX `Dropout` that is switched off; a dropout mask
    that a function draws and never applies; functions of a SavedModel that no signature calls; and a graph that is
    tagged `train`. A `.meta` does not say what it is for, so one that you train from is flagged: turn the rule off in
    its entry.

    ```yaml
    rules:
      training-ops: {ignore: [dropout]}  # Monte Carlo dropout
    ```
    """
    target.graphs()
    analysis, model = target.analysis, target.model
    if "train" in model.tags and "serve" not in model.tags:
        raise NotApplicableError("this graph is tagged `train`")
    for subject, (pattern, applies, message, remedy) in _KINDS.items():
        kinds = {kind for kind in model.op_counts if len(kind) < 256 and re.fullmatch(pattern, kind)}
        ops = [op for graph, op in running_ops(analysis, kinds.__contains__) if applies(analysis, graph, op)]
        if ops:
            where = f"at: {display.listing([op.name for op in ops], 2)}"
            advice = f"{remedy}, unless this file is kept for training" if model.format == "metagraph" else remedy
            types = display.listing(sorted({op.type for op in ops}), 2)
            yield Problem(f"{message} ({types})", subject, (where, advice), len(ops))
