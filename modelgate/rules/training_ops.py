"""Operators that only training needs."""

from __future__ import annotations

import re
from collections.abc import Callable

from modelgate.analysis.metrics import Analysis
from modelgate.analysis.training_mode import drops, uses_batch_statistics
from modelgate.analysis.usage import running_ops
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.model import Graph, Op
from modelgate.rules.rule import Outcome, Problem, Target, rule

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
_BATCH_NORM = r"BatchNormalization|FusedBatchNorm(V\d)?|Assign(Sub)?(VariableOp)?"


def _always(analysis: Analysis, graph: Graph, op: Op) -> bool:
    return True


_EXPORT = "export the inference graph alone"
_EVALUATE = "export in inference mode: training=False in Keras, model.eval() in PyTorch"
_KINDS: dict[str, tuple[str, Callable[[Analysis, Graph, Op], bool], str, str]] = {
    "gradients": (_GRADIENTS, _always, "gradients are computed", _EXPORT),
    "updates": (_UPDATES, _always, "an optimizer updates the weights", _EXPORT),
    "dropout": (_DROPOUT, drops, "dropout can drop values at random", _EVALUATE),
    "batch-norm": (_BATCH_NORM, uses_batch_statistics, "batch normalization is in training mode", _EVALUATE),
}


@rule("training-ops")
def training_ops(target: Target) -> Outcome:
    """Flags gradients, optimizer updates, live dropout, and batch normalization in training mode.

    ## Why
    Dropout makes the answers random, and batch statistics make each depend on the rest of its batch. The model still
    runs, only worse. Gradients and updates add size, and converters and lean runtimes refuse them.

    ## Fix
    Export after `model.eval()` or with `training=False`, and from a graph that has no optimizer. The subjects are
    `gradients`, `updates`, `dropout` and `batch-norm`. In TensorFlow, a batch normalization that is not fused shows
    by the assignments to its moving averages.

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
