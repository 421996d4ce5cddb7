"""Which graphs and tensors a model really uses, by its wiring alone."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from modelgate.analysis import wiring
from modelgate.analysis.metrics import Analysis
from modelgate.core.model import Graph, Model, Op, TensorKey

READS = frozenset({"Identity", "ReadVariableOp", "DisableCopyOnRead"})
UPKEEP = frozenset("Assign AssignVariableOp VarIsInitializedOp IsVariableInitialized Save SaveV2 SaveSlices".split())
_SAVER_OPS = (READS | UPKEEP).union(
    "RestoreV2 MergeV2Checkpoints ShardedFilename StringJoin StaticRegexFullMatch Select Pack Const NoOp".split()
)
_SAVER_FUNCTION = re.compile(r"__inference__traced_(save|restore)_\d+")
_SAVER_SCOPE = re.compile(r"save(_\d+)?/")


def is_saver(model: Model, graph: Graph, op: Op) -> bool:
    """Whether it is part of what TensorFlow adds to every SavedModel to write and read its variables."""
    if model.format != "savedmodel" or op.type not in _SAVER_OPS:
        return False
    return bool(_SAVER_SCOPE.match(op.name) if graph is model.main else _SAVER_FUNCTION.fullmatch(graph.name))


def called_graphs(analysis: Analysis) -> set[str]:
    """Those that can run. A SavedModel also stores functions that only Python can call, such as training traces."""
    model = analysis.model
    if model.dialect == "tflite" or len(model.graphs) < 2:
        return set(model.graphs)
    return _with_callees(model, list(model.graphs)[:1])


def running_ops(analysis: Analysis, wanted: Callable[[str], bool]) -> Iterator[tuple[Graph, Op]]:
    """`Model.find_ops`, less those in functions that nothing calls."""
    return (found for found in analysis.model.find_ops(wanted) if found[0].name in analysis.once(called_graphs))


def _with_callees(model: Model, names: Iterable[str]) -> set[str]:
    return set(wiring.reach(names, lambda name: (callee for op in model.graphs[name].ops for callee in op.calls)))


def needed_tensors(graph: Graph, results: Iterable[TensorKey | None], effects: bool = True) -> set[TensorKey | None]:
    """The results and all that they depend on. With `effects`, operators that have no outputs are results too."""
    needed, waited_for = set(results), set(graph.control_outputs)
    passed_over = []
    # One backward sweep settles a graph that is stored in topological order, and needs no index.
    for op in reversed(graph.ops):
        if not needed.isdisjoint(op.outputs) or (effects and not op.outputs) or op.name in waited_for:
            needed.update(op.inputs, op.captures)
            needed.discard(None)
            if op.control_inputs:
                waited_for.update(op.control_inputs)
        else:
            passed_over.append(op)
    by_output = {key: op for op in passed_over for key in op.outputs if key is not None}
    by_name = {op.name: op for op in passed_over}
    pending = [op for op in passed_over if not needed.isdisjoint(op.outputs) or op.name in waited_for]
    seen = set(map(id, pending))
    for op in pending:
        reads = [key for key in op.inputs + op.captures if key is not None]
        needed.update(reads)
        for earlier in (*map(by_output.get, reads), *map(by_name.get, op.control_inputs)):
            if earlier and id(earlier) not in seen:
                seen.add(id(earlier))
                pending.append(earlier)
    return needed


def needed_by_graph(analysis: Analysis) -> Mapping[str, set[TensorKey | None]]:
    """For TFLite and ONNX, whose graphs all name their outputs."""
    found = {}
    for name, graph in analysis.model.graphs.items():
        # In TFLite, a subgraph or a custom operator can change state even if nothing reads its outputs.
        ops = graph.ops if analysis.model.dialect == "tflite" else ()
        effects = [key for op in ops if op.calls or op.domain for key in op.outputs if key is not None]
        found[name] = needed_tensors(graph, (*graph.outputs, *effects))
    return found


def inference_ops(model: Model) -> Iterator[tuple[Graph, Op]]:
    """Every operator; but of a TensorFlow model with signatures, only what those need, which leaves out the saver."""
    main, graphs = model.main, list(model.graphs.values())
    if main and model.dialect == "tensorflow" and model.signatures:
        needed = needed_tensors(main, signature_outputs(model), effects=False)
        ops = [op for op in main.ops if not needed.isdisjoint(op.outputs)]
        yield from ((main, op) for op in ops)
        called = _with_callees(model, {name for op in ops for name in op.calls})
        graphs = [graph for graph in graphs if graph.name in called]
    yield from ((graph, op) for graph in graphs for op in graph.ops)


def signature_outputs(model: Model) -> list[TensorKey | None]:
    return [port.tensor for signature in model.signatures for port in signature.outputs]


def is_input_used(analysis: Analysis, graph: Graph, key: TensorKey) -> bool:
    model = analysis.model
    if model.dialect != "tensorflow":
        return key in analysis.once(needed_by_graph)[graph.name]
    # A SavedModel's signature hands every input to a function, so look at what the function does with it.
    pending, seen = [(graph, key)], {(graph.name, key)}
    for inner, argument in pending:
        if argument in inner.outputs and not (inner is model.main and model.outputs_inferred):
            return True
        for op in inner.consumers.get(argument, ()):
            if not wiring.is_plain_call(op):
                return True
            callee = model.graphs[op.calls[0]]
            for passed, parameter in zip(op.inputs, callee.inputs, strict=False):
                if passed == argument and (callee.name, parameter) not in seen:
                    seen.add((callee.name, parameter))
                    pending.append((callee, parameter))
    return False
