"""Which graphs and tensors a model really uses, by its wiring alone."""

from collections.abc import Iterable, Iterator, Mapping

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph import wiring
from modelgate.core.model import Graph, Model, Op, TensorKey
from modelgate.core.operators import Trait


def called_graphs(analysis: Analysis) -> set[str]:
    """Returns the graphs that can run. A library may also hold functions that only Python can call."""
    model = analysis.model
    if not analysis.dialect.has_libraries or len(model.graphs) < 2:
        return set(model.graphs)
    return with_callees(model, list(model.graphs)[:1])


def running_ops(analysis: Analysis, *traits: Trait) -> Iterator[tuple[Graph, Op]]:
    """Yields the operators that have any of the traits, but for those in functions that nothing calls."""
    wanted = analysis.dialect.types_with(*traits).__contains__
    return (found for found in analysis.model.find_ops(wanted) if found[0].name in analysis.once(called_graphs))


def with_callees(model: Model, names: Iterable[str]) -> set[str]:
    return set(wiring.reach(names, lambda name: (callee for op in model.graphs[name].ops for callee in op.calls)))


def needed_tensors(graph: Graph, results: Iterable[TensorKey | None], effects: bool = True) -> set[TensorKey | None]:
    """Returns the results and all that they depend on. With `effects`, operators without outputs count too."""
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
    """Returns the tensors that each graph's outputs, and its operators with effects, depend on."""
    found, effectful = {}, analysis.dialect.types_with("has_effects")
    for name, graph in analysis.model.graphs.items():
        ops = [op for op in graph.ops if op.type in effectful] if effectful else []
        effects = [key for op in ops for key in op.outputs if key is not None]
        found[name] = needed_tensors(graph, (*graph.outputs, *effects))
    return found


def inference_ops(analysis: Analysis) -> Iterator[tuple[Graph, Op]]:
    """Yields the operators that an inference may run: all, or in TensorFlow only those that signatures need."""
    model = analysis.model
    main, graphs = model.main, list(model.graphs.values())
    if main and analysis.dialect.runs_on_demand and model.signatures:
        needed = needed_tensors(main, signature_outputs(model), effects=False)
        ops = [op for op in main.ops if not needed.isdisjoint(op.outputs)]
        yield from ((main, op) for op in ops)
        called = with_callees(model, {name for op in ops for name in op.calls})
        graphs = [graph for graph in graphs if graph.name in called]
    yield from ((graph, op) for graph in graphs for op in graph.ops)


def signature_outputs(model: Model) -> list[TensorKey | None]:
    return [port.tensor for signature in model.signatures for port in signature.outputs]


def is_input_used(analysis: Analysis, graph: Graph, key: TensorKey) -> bool:
    model = analysis.model
    if not analysis.dialect.runs_on_demand:
        return key in analysis.once(needed_by_graph)[graph.name]
    # A signature may hand every input to a function, so look at what the function does with it.
    pending, seen = [(graph, key)], {(graph.name, key)}
    for inner, argument in pending:
        if argument in inner.outputs and not (inner is model.main and model.outputs_inferred):
            return True
        for op in inner.consumers.get(argument, ()):
            if not op.calls or "plain_call" not in analysis.dialect.describe(op).traits:
                return True
            callee = model.graphs[op.calls[0]]
            for passed, parameter in zip(op.inputs, callee.inputs, strict=False):
                if passed == argument and (callee.name, parameter) not in seen:
                    seen.add((callee.name, parameter))
                    pending.append((callee, parameter))
    return False
