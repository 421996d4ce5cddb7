"""This module tells which weights a TensorFlow model uses, and which operators only save and restore them."""

import re
from collections.abc import Iterable, Iterator

from modelgate.analysis.graph import wiring
from modelgate.analysis.graph.usage import needed_tensors, signature_outputs
from modelgate.core.model import Graph, Model, Op, TensorKey, Weight
from modelgate.formats.tensorflow.operators import COPIES, UPKEEP

_READS, _UPKEEP = COPIES.split(), UPKEEP.split()
_SAVER_OPS = {*_READS, *_UPKEEP}.union(
    "RestoreV2 MergeV2Checkpoints ShardedFilename StringJoin StaticRegexFullMatch Select Pack Const NoOp".split()
)


def is_saver(model: Model, graph: Graph, op: Op) -> bool:
    if model.format != "savedmodel" or op.type not in _SAVER_OPS:
        return False
    if graph is model.main:
        return bool(re.match(r"save(_\d+)?/", op.name))
    return bool(re.fullmatch(r"__inference__traced_(save|restore)_\d+", graph.name))


def used_weights(model: Model) -> Iterator[Weight]:
    """Yields the weights that the model computes with.

    A constant is used if anything reads it, but a variable's initializer and saver do not count as readers.
    """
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
        reads = (op for op in graph.consumers.get(key, ()) if op.type in _READS)
        return (output for op in reads for output in op.outputs if output is not None)

    readers = (op for key in wiring.reach([variable], copies) for op in graph.consumers.get(key, ()))
    return any(op.type not in _READS and op.type not in _UPKEEP for op in readers)
