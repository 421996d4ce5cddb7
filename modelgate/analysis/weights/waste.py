"""Weights that inference can do without. The rules flag them, and `advise` adds them up."""

from collections.abc import Iterator
from typing import NamedTuple

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph.usage import needed_by_graph
from modelgate.core import dtypes
from modelgate.core.model import Role, Weight

_LONGEST_SHAPE = 8
_TITLES: dict[Role, str] = {"optimizer": "optimizer state", "average": "moving averages (EMA)"}


class TrainingState(NamedTuple):
    role: Role
    title: str
    weights: list[Weight]
    remedy: str


def is_bookkeeping(weight: Weight) -> bool:
    """Says whether a weight is one number, or a few integers such as a shape, which cost next to nothing."""
    return weight.params <= 1 or (weight.params <= _LONGEST_SHAPE and dtypes.is_integer(weight.dtype))


def training_state(analysis: Analysis) -> Iterator[TrainingState]:
    remedies = {
        "optimizer": analysis.format.remedies.drop_optimizer,
        "average": "keep either the averages or the weights that they follow",
    }
    for role, title in _TITLES.items():
        weights = [weight for weight in analysis.model.weights if weight.role == role]
        if any(weight.bytes for weight in weights):
            yield TrainingState(role, title, weights, f"unless training resumes from it, {remedies[role]}")


def unused_weights(analysis: Analysis, min_bytes: int = 0) -> list[Weight]:
    """Returns the unused weights that are worth a mention. The model must have a graph."""
    model = analysis.model
    among = [w for w in model.weights if w.role == "model" and w.bytes >= min_bytes and not is_bookkeeping(w)]
    if not among:
        return []
    by_dialect = analysis.dialect.used_weights()
    used = set(_used_by_outputs(analysis) if by_dialect is None else by_dialect)
    return [weight for weight in among if weight not in used]


def _used_by_outputs(analysis: Analysis) -> Iterator[Weight]:
    for name, needed in analysis.once(needed_by_graph).items():
        graph = analysis.model.graphs[name]
        for key, tensor in graph.tensors.items():
            if tensor.weight and key in needed:
                yield tensor.weight
            if tensor.quantization and key in needed:
                yield from (part.weight for part in map(graph.tensor, tensor.quantization.tensors) if part.weight)
