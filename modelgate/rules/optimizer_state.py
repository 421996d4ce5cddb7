"""The rule against weights that only training needs."""

from modelgate.analysis.weights import waste
from modelgate.core import display
from modelgate.core.units import BYTES
from modelgate.rules.rule import Outcome, Problem, Target, rule


@rule("optimizer-state")
def optimizer_state(target: Target) -> Outcome:
    """Flags optimizer slots and moving-average (EMA) copies of the weights.

    ## Why
    Adam keeps two more values for each parameter, so a training checkpoint that is shipped as the release is three
    times the size that inference needs.

    ## Fix
    Save the weights alone: `torch.save(model.state_dict(), path)`, Keras's `model.export(path)`, or a TensorFlow
    `Saver` with only the model's variables. The subjects are `optimizer` and `average`. The global step, metric
    variables and batch normalization's running statistics are neither.

    A file does not say whether it is a release, so a checkpoint or a `.meta` that you keep to resume training is
    flagged too, and `recommended` only warns. Turn the rule off for those:

    ```yaml
    models:
      - path: checkpoints/**
        rules: {optimizer-state: off, training-ops: off}
    ```
    """
    for role, title, weights, remedy in waste.training_state(target.analysis):
        size = sum(weight.bytes for weight in weights)
        share = display.percent(size, sum(weight.bytes for weight in target.model.weights))
        message = f"{display.size(size)} of {title} in {display.plural(len(weights), 'tensor')}, {share} of the weights"
        largest = BYTES.largest((weight.name, weight.bytes) for weight in weights)
        yield Problem(message, role, (f"largest: {largest}", remedy), size)
