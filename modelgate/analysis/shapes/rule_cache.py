"""A large model repeats its layers, so what one operator gave is recalled for those that are like it."""

from collections.abc import Hashable, Mapping

from modelgate.core.facts import Fact, Step
from modelgate.core.model import Tensor, TensorKey


def likeness(step: Step, stored: Mapping[TensorKey, Tensor], fed: Mapping[TensorKey, Fact]) -> Hashable:
    """Returns all that decides a step's outputs, or None if more does than the step itself holds."""
    op = step.op
    if op.calls or step.bound:
        return None
    found: list[Hashable] = [op.type, *op.details.attributes.items(), tuple(step.inputs)]
    for key in op.outputs:
        if key is None or key in fed:
            return None
        found.append((tensor.dtype, tensor.shape) if (tensor := stored.get(key)) else ())
    return tuple(found)


def stands_for_others(step: Step) -> bool:
    """A problem, or a cause that starts here, names this very operator."""
    return not step.problem and all(fact.cause in (None, step.inherited_cause()) for fact in step.outputs)
