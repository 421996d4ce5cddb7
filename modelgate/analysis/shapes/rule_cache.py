"""Caches the result of a shape rule, so that the repeated layers of a large model are inferred once."""

from collections.abc import Hashable, Mapping

from modelgate.core.facts import Fact, Step
from modelgate.core.model import Tensor, TensorKey


def likeness(step: Step, stored: Mapping[TensorKey, Tensor], fed: Mapping[TensorKey, Fact]) -> Hashable:
    """Returns a key of all that decides a step's outputs, or None if they depend on more than the step."""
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
    """Says whether a step's result can be reused. It cannot if a problem or a cause names this very operator."""
    return not step.problem and all(fact.cause in (None, step.inherited_cause()) for fact in step.outputs)
