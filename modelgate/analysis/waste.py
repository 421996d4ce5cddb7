"""Weights that inference can do without. The rules flag them, and `advise` adds them up."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from modelgate.analysis import wiring
from modelgate.analysis.metrics import Analysis
from modelgate.analysis.usage import READS, UPKEEP, needed_by_graph, needed_tensors, signature_outputs
from modelgate.core import dtypes
from modelgate.core.model import Graph, Model, Role, TensorKey, Weight

_LONGEST_SHAPE = 8
_TITLES: dict[Role, str] = {"optimizer": "optimizer state", "average": "moving averages (EMA)"}
_WITHOUT_OPTIMIZER = {
    # Keras 3's save_weights keeps the optimizer too.
    "keras": "save a copy of the model that was never compiled",
    "savedmodel": "export the model without its optimizer",
    "pytorch": "save the model's state_dict alone",
}


class TrainingState(NamedTuple):
    role: Role
    title: str
    weights: list[Weight]
    remedy: str


def is_bookkeeping(weight: Weight) -> bool:
    """A lone number, or a few integers such as a shape or a seed: exporters scatter these, and they cost nothing."""
    return weight.params <= 1 or (weight.params <= _LONGEST_SHAPE and dtypes.is_integer(weight.dtype))


def training_state(model: Model) -> Iterator[TrainingState]:
    remedies = {
        "optimizer": _WITHOUT_OPTIMIZER.get(model.format, "save the weights alone"),
        "average": "keep either the averages or the weights that they follow",
    }
    for role, title in _TITLES.items():
        weights = [weight for weight in model.weights if weight.role == role]
        if any(weight.bytes for weight in weights):
            yield TrainingState(role, title, weights, f"unless training resumes from it, {remedies[role]}")


def unused_weights(analysis: Analysis, min_bytes: int = 0) -> list[Weight]:
    """Those worth a mention, of a model that has a graph."""
    model = analysis.model
    among = [w for w in model.weights if w.role == "model" and w.bytes >= min_bytes and not is_bookkeeping(w)]
    if not among:
        return []
    used = set(_used_in_tensorflow(model) if model.dialect == "tensorflow" else _used_by_outputs(analysis))
    return [weight for weight in among if weight not in used]


def _used_by_outputs(analysis: Analysis) -> Iterator[Weight]:
    for name, needed in analysis.once(needed_by_graph).items():
        graph = analysis.model.graphs[name]
        for key, tensor in graph.tensors.items():
            if key in needed and (tensor.weight or tensor.quantization):
                scales = map(graph.tensor, tensor.quantization.tensors if tensor.quantization else ())
                yield from (each.weight for each in (tensor, *scales) if each.weight)


def _used_in_tensorflow(model: Model) -> Iterator[Weight]:
    """A constant is used if anything reads it. A variable always has readers: its initializer and the saver."""
    results = signature_outputs(model)
    for graph in model.graphs.values():
        ends = {*graph.outputs, *results} if graph is model.main else set(graph.outputs)
        variables = {}
        for key, tensor in graph.tensors.items():
            if tensor.weight and tensor.weight.kind == "variable":
                variables[key] = tensor.weight
            elif tensor.weight and (key in graph.consumers or key in ends):
                yield tensor.weight
        # A composite output does not say which tensors it is made of.
        if variables and results and None not in results:
            needed = needed_tensors(graph, results, effects=False)
            yield from (weight for key, weight in variables.items() if key in needed)
        else:
            yield from (weight for key, weight in variables.items() if _has_real_reader(graph, key))


def _has_real_reader(graph: Graph, variable: TensorKey) -> bool:
    def copies(key: TensorKey) -> Iterable[TensorKey]:
        reads = (op for op in graph.consumers.get(key, ()) if op.type in READS)
        return (output for op in reads for output in op.outputs if output is not None)

    readers = (op for key in wiring.reach([variable], copies) for op in graph.consumers.get(key, ()))
    return any(op.type not in READS and op.type not in UPKEEP for op in readers)
