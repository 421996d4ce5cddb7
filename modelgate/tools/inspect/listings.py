"""This module adds the listings that were asked for to what `inspect` always gives."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from modelgate.analysis import cost, shapes
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.cost import memory
from modelgate.analysis.graph import scopes
from modelgate.analysis.weights.names import names_by_weight, operator_names
from modelgate.core.errors import ModelgateError
from modelgate.core.model import Model, Op
from modelgate.core.options import globs
from modelgate.core.results.inspect import InspectResult
from modelgate.core.results.listings import OperatorCost, OpOutputs, OutputInfo, WeightTotals
from modelgate.tools.inspect import subgraphs


class Listings(NamedTuple):
    weights: bool = False
    variables: bool = False
    ops: bool = False
    io: bool = False
    resolver: bool = False
    match: Sequence[str] = ()
    level: int | None = None
    # Indices, names or globs; an empty list is all.
    tensors: Sequence[str] | None = None
    operators: Sequence[str] | None = None
    # For the HTML report: the cost and the live bytes at each step of an inference.
    steps: bool = False


def extend(result: InspectResult, analysis: Analysis, request: Listings) -> InspectResult:
    model, listings = analysis.model, []
    if request.weights or request.variables or (request.match and (request.steps or not request.ops)):
        listings.append("variables" if request.variables else "weights")
        result = _with_weights(result, analysis, request)
    if request.ops:
        _require_graph(model, "--ops")
        listings.append("ops")
        result = replace(result, op_outputs=_op_outputs(analysis, request.match))
    if request.io:
        if model.inputs is None and result.features is None:
            _require_graph(model, "--io")
        listings.append("io")
    if request.resolver:
        if (devices := analysis.format.devices) is None:
            raise ModelgateError(f"{model.path}: --resolver is for TFLite Micro. Name a TFLite model.")
        listings.append("resolver")
        result = replace(result, resolver=devices.resolver_calls(model))
    if request.tensors is not None or request.operators is not None:
        if request.operators is not None:
            _require_graph(model, "--operator")
        listings.append("subgraphs")
        result = replace(result, subgraphs=subgraphs.chosen(analysis, request.tensors, request.operators))
    elif request.level is not None:
        _require_graph(model, "-v")
        listings.append("subgraphs")
        graphs, totals = subgraphs.at_level(analysis, request.level)
        result = replace(result, subgraphs=graphs, subgraph_totals=totals)
    if request.steps or request.ops or request.level == 2:
        result = replace(result, operators=operator_costs(analysis))
    return replace(result, listings=tuple(listings) or None, match=tuple(request.match) or None)


def operator_costs(analysis: Analysis) -> tuple[OperatorCost, ...]:
    """Returns each operator's cost, in running order.

    One that runs more than once has its whole cost at its first step.
    """
    graphs = enumerate(analysis.model.graphs.values())
    indices = {id(op): (subgraph, index) for subgraph, graph in graphs for index, op in enumerate(graph.ops)}

    def step(op: Op, own: cost.OpCost | None, live_bytes: int | None) -> OperatorCost:
        macs, flops = (_known(own.macs, own.macs_unknown), _known(own.flops, own.flops_unknown)) if own else (0, 0)
        scope = scopes.op_path(op, analysis)[:-1]
        return OperatorCost(op.name, op.type, macs, flops, live_bytes, scope, *indices[id(op)])

    costs = {id(op_cost.op): op_cost for op_cost in cost.op_costs(analysis)}
    line = memory.timeline(analysis)
    steps = [step(op, costs.pop(id(op), None), live) for (_, op), live in zip(line.ops, line.live_bytes, strict=True)]
    # Memory is not followed into every branch that has a cost.
    return (
        *steps,
        *(
            step(op_cost.op, op_cost, None)
            for op_cost in costs.values()
            if op_cost.macs or op_cost.flops or op_cost.macs_unknown or op_cost.flops_unknown
        ),
    )


def _known(value: int, cause: str | None) -> int | None:
    return None if cause and not value else value


def _require_graph(model: Model, flag: str) -> None:
    if not model.graphs:
        cause = f"a {model.format} file has no graph, which {flag} needs"
        raise ModelgateError(f"{model.path}: {cause}. Use --weights, or --tensor NAME.")


def _with_weights(result: InspectResult, analysis: Analysis, request: Listings) -> InspectResult:
    names = analysis.once(names_by_weight) if request.match else {}
    listed = tuple(
        info
        for weight, info in zip(analysis.model.weights, result.weights, strict=True)
        if (weight.kind == "variable" or not request.variables) and _matches(names.get(weight, ()), request.match)
    )
    totals = WeightTotals(len(listed), sum(weight.params for weight in listed), sum(weight.bytes for weight in listed))
    return replace(result, weights=listed, weight_totals=totals)


def _matches(names: Iterable[str], wanted: Sequence[str]) -> bool:
    return not wanted or any(globs.matches_any(name, wanted) for name in names)


def _op_outputs(analysis: Analysis, match: Sequence[str]) -> tuple[OpOutputs, ...]:
    """Returns the outputs of the main graph's operators, at the shapes that `op_output_elements` uses."""
    known = shapes.for_inference(analysis) if analysis.input_shapes else shapes.declared(analysis)
    graph, found = next(iter(analysis.model.graphs.values())), []
    steps = {id(step.op): step for step in known.frame(graph.name).steps}
    for op in graph.ops:
        if _matches(operator_names(op.name), match):
            facts = [fact for key, fact in zip(op.outputs, steps[id(op)].outputs, strict=True) if key is not None]
            sizes = [fact.elements for fact in facts]
            total, complete = sum(filter(None, sizes)), None not in sizes
            outputs = tuple(OutputInfo(fact.dtype, fact.shape) for fact in facts)
            found.append(OpOutputs(op.name, op.type, outputs, total if total or complete else None, complete))
    return tuple(found)
