"""This module tells which TensorFlow variables are optimizer state or moving averages."""

import re
from collections.abc import Callable, Collection

from modelgate.core.model import Graph, Role, TensorKey

VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
VARIABLE_OPS = frozenset({"Variable", "VariableV2", "VarHandleOp", "AutoReloadVariable"})
_OPTIMIZERS = (
    "Adam|AdamW|Adamax|AdaMax|Nadam|LazyAdam|AdamWeightDecay|LAMB|Momentum|LARS|LARSOptimizer|RMSProp|RMSprop|"
    "Adagrad|AdagradDA|ProximalAdagrad|Adadelta|Adafactor|Ftrl|SGD|Lion"
)
# What TensorFlow 1's optimizers, BERT's and Keras's call their variables.
_OPTIMIZER_NAME = (
    rf"(?s)(?:.+/(?:{_OPTIMIZERS}|adam_m|adam_v)(?:_\d+)?|(?:.*/)?beta[12]_power(?:_\d+)?"
    rf"|(?:training(?:_\d+)?/)?(?:{_OPTIMIZERS})(?:_\d+)?/.+)"
)
_AVERAGE_NAME = re.compile(r".+/ExponentialMovingAverage(?:_\d+)?", re.DOTALL)
_STEP_COUNTERS = ("/_iterations", "/iterations", "/iter")
_LEARNING_RATES = ("/_learning_rate", "/_current_learning_rate", "/learning_rate", "/decay")
_APPLY = re.compile(r"(Resource)?(Sparse)?Apply")


def by_name(name: str) -> Role:
    if re.fullmatch(_OPTIMIZER_NAME, name):
        return "optimizer"
    return "average" if _AVERAGE_NAME.fullmatch(name) else "model"


def by_key(keys: Collection[str]) -> Callable[[str], Role]:
    """Returns a function that tells from a checkpoint key whether it is a model weight or optimizer state.

    A key is either a variable name or a path through the saved objects.
    """
    if "_CHECKPOINTABLE_OBJECT_GRAPH" not in keys:
        return by_name
    # An optimizer can be saved under any name, but has a step count and a learning rate.
    counted = {key.rpartition(step + VALUE_SUFFIX)[0] for key in keys for step in _STEP_COUNTERS} - {""}
    optimizers = tuple(
        f"{path}/" for path in counted if any(path + rate + VALUE_SUFFIX in keys for rate in _LEARNING_RATES)
    )

    def role(key: str) -> Role:
        if "/.OPTIMIZER_SLOT/" in key:
            return "optimizer"
        inside = key.startswith(optimizers) or "optimizer" in key.split("/")
        # Keras 3's optimizer lists the model's own variables, which may be saved by that path.
        return "optimizer" if inside and "/_trainable_variables/" not in key else "model"

    return role


def applied_state(graph: Graph) -> set[TensorKey]:
    """Returns the optimizer's state: the variables that Apply operators use besides the ones that they train."""
    applies = [op for op in graph.ops if _APPLY.match(op.type)]
    found = {behind_reads(graph, key) for op in applies for key in op.inputs[1:] if key is not None}
    trained = {behind_reads(graph, op.inputs[0]) for op in applies if op.inputs and op.inputs[0] is not None}
    # AdagradDA reads the global step.
    return {key for key in found - trained if not str(key).endswith("global_step:0")}


def behind_reads(graph: Graph, key: TensorKey) -> TensorKey:
    """Returns the tensor that this one comes from, skipping operators that only pass a value on."""
    seen = set()
    while (op := graph.producers.get(key)) and op.type in ("Identity", "ReadVariableOp") and key not in seen:
        seen.add(key)
        key = op.inputs[0] if op.inputs and op.inputs[0] is not None else key
    return key
