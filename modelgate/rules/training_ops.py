"""The rule against operators that only training needs."""

from modelgate.analysis.graph.usage import running_ops
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.operators import Trait
from modelgate.rules.rule import Outcome, Problem, Target, rule

_EXPORT = "export the inference graph alone"
_EVALUATE = "export in inference mode: training=False in Keras, model.eval() in PyTorch"
# By subject: the traits, whether they only matter in training mode, the message and the remedy.
_KINDS: dict[str, tuple[tuple[Trait, ...], bool, str, str]] = {
    "gradients": (("gradient",), False, "gradients are computed", _EXPORT),
    "updates": (("update",), False, "an optimizer updates the weights", _EXPORT),
    "dropout": (("dropout",), True, "dropout can drop values at random", _EVALUATE),
    "batch-norm": (("batch_norm", "keeps_average"), True, "batch normalization is in training mode", _EVALUATE),
}


@rule("training-ops", needs="operators")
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
    analysis, model = target.analysis, target.model
    if "train" in model.tags and "serve" not in model.tags:
        raise NotApplicableError("this graph is tagged `train`")
    for subject, (traits, has_modes, message, remedy) in _KINDS.items():
        found = running_ops(analysis, *traits)
        ops = [op for graph, op in found if not has_modes or analysis.dialect.in_training_mode(graph, op)]
        if ops:
            where = f"at: {display.listing([op.name for op in ops], 2)}"
            advice = f"{remedy}, unless this file is kept for training" if analysis.format.kept_for_training else remedy
            types = display.listing(sorted({op.type for op in ops}), 2)
            yield Problem(f"{message} ({types})", subject, (where, advice), len(ops))
