"""Caches the result of a shape rule, so that the repeated layers of a large model are inferred once."""

from collections.abc import Hashable, Mapping

from modelgate.core.facts import Fact, Step
from modelgate.core.model import Tensor, TensorKey


def likeness(step: Step, stored: Mapping[TensorKey, Tensor], fed: Mapping[TensorKey, Fact]) -> Hashable:
    """Returns a cache key of all that decides an operator's output shapes, or None if they cannot be cached."""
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
    """Says whether an operator's inferred shapes may be cached.

    They may not if a message in them names this operator.
    """
    return not step.problem and all(fact.cause in (None, step.inherited_cause()) for fact in step.outputs)
