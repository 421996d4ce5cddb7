"""A model as the things that a profile adds up: its operators, and the weights that belong to none."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from modelgate.analysis import cost
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph import scopes
from modelgate.analysis.weights.names import users_by_weight
from modelgate.core import display, dtypes
from modelgate.core.causes import Cause
from modelgate.core.model import Graph, Model, Op, Weight
from modelgate.core.traces import Profiler, Record, StackFrame

# Integer constants up to this size are shapes, axes and paddings.
_LONGEST_SETTING = 16


@dataclass(eq=False, repr=False, slots=True)
class ProfileNode:
    name: str
    type: str
    path: scopes.Path
    # The amounts, by figure. The key `unknown(figure)` marks one that is only a lower bound.
    amounts: scopes.Amounts
    graph: Graph | None = None
    op: Op | None = None
    inputs: Sequence[ProfileNode] = ()
    weights: tuple[Weight, ...] = ()
    other_types: tuple[str, ...] = ()
    device: str = ""
    stack: tuple[StackFrame, ...] = ()
    # The name without those that a converter joined to it.
    short_name: str = ""
    # The trace's records of this operator, by step.
    records: dict[int, list[Record]] = field(default_factory=dict)


class Inventory(NamedTuple):
    nodes: list[ProfileNode]
    # By figure, the first cause of its being unknown somewhere.
    incomplete: dict[str, Cause]
    notes: list[str]


def unknown(figure: str) -> str:
    return f"unknown {figure}"


def inventory(analysis: Analysis, *, whole_graph: bool) -> Inventory:
    """Returns the main graph's operators and those that an inference calls, with their cost in that inference.

    A trace may be of any run, such as a training step, so with `whole_graph` every operator has its cost.
    """
    model, found = analysis.model, Inventory([], {}, [])
    costs = {id(op_cost.op): op_cost for op_cost in cost.op_costs(analysis)}
    if whole_graph and analysis.dialect.runs_on_demand and model.main:
        costs |= {id(op_cost.op): op_cost for op_cost in cost.graph_costs(analysis, model.main.name)}
    placed = [(model.main, op) for op in model.main.ops] if model.main and model.main is model.entry else []
    placed += [(op_cost.graph, op_cost.op) for op_cost in costs.values()]
    by_op = {id(op): (graph, op) for graph, op in placed}
    nodes = {
        key: ProfileNode(op.name, op.type, scopes.op_path(op, analysis), scopes.Amounts(occurrence=1), graph, op)
        for key, (graph, op) in by_op.items()
    }
    for key, op_cost in costs.items():
        for figure, value, cause in (
            ("macs", op_cost.macs, op_cost.macs_unknown),
            ("flops", op_cost.flops, op_cost.flops_unknown),
        ):
            if value:
                nodes[key].amounts[figure] = value
            if cause:
                nodes[key].amounts[unknown(figure)] = 1
                found.incomplete.setdefault(figure, cause)
    found.nodes.extend(nodes.values())
    _connect(model, nodes)
    _add_weights(analysis, nodes, found)
    for node in found.nodes:
        node.short_name = analysis.own_name(node.name, node.type)
    return found


def _connect(model: Model, nodes: Mapping[int, ProfileNode]) -> None:
    by_name = {(node.graph, node.name): node for node in nodes.values()}

    def producers(graph: Graph, keys: Iterable[int | str | None]) -> list[ProfileNode]:
        ops = (graph.producers.get(key) for key in keys if key is not None)
        return [nodes[id(op)] for op in ops if id(op) in nodes]

    results = {name: producers(graph, graph.outputs) for name, graph in model.graphs.items()}
    for node in nodes.values():
        if node.graph and node.op:
            # The first call of a function stands for all.
            node.inputs = (
                *(result for name in node.op.calls for result in results.pop(name, ())),
                *producers(node.graph, node.op.inputs + node.op.captures),
                *filter(None, (by_name.get((node.graph, name)) for name in node.op.control_inputs)),
            )


def _add_weights(analysis: Analysis, nodes: Mapping[int, ProfileNode], found: Inventory) -> None:
    model = analysis.model
    profiler = analysis.dialect.profiler()
    holders = _makers(nodes) if profiler.weights_are_operators else _users(analysis, nodes)
    has_variables = profiler.weights_are_operators and any(weight.kind == "variable" for weight in model.weights)
    passed_over = 0
    for weight in model.weights:
        if not (own := holders.get(weight)):
            own = [ProfileNode(weight.name, weight.kind, scopes.path(weight.name, analysis.format), scopes.Amounts())]
            found.nodes.append(own[0])
        counted = not has_variables or _is_parameter(weight, own[0], profiler)
        passed_over += 0 if counted else weight.params
        for node, params in _portions(weight, own):
            node.weights += (weight,) if len(node.weights) < 8 else ()
            node.amounts["params"] += params if counted else 0
            node.amounts["weight_bytes"] += weight.bytes * params // max(weight.params, 1)
            if profiler.weights_are_operators and weight.kind == "variable" and weight.values:
                node.other_types = ("_checkpoint_variables",)
            if profiler.borrows_scopes and node.op and len(node.path) == 1:
                node.path = (*scopes.path(weight.name, analysis.format)[:-1], *node.path)
    if passed_over:
        what = display.plural(passed_over, "element")
        found.notes.append(f"params leaves out {what} of constants that are scalars, shapes or initial values")
    found.notes.extend(f"params and weights are incomplete: {cause}" for cause in model.uncounted_weights)


def _makers(nodes: Mapping[int, ProfileNode]) -> dict[Weight, list[ProfileNode]]:
    """Returns the constant or variable operators that hold each weight, in formats that store weights so."""
    found: dict[Weight, list[ProfileNode]] = {}
    for node in nodes.values():
        if (
            node.graph
            and node.op
            and node.op.outputs
            and (weight := node.graph.tensor(node.op.outputs[0] or "").weight)
        ):
            found.setdefault(weight, []).append(node)
    return found


def _users(analysis: Analysis, nodes: Mapping[int, ProfileNode]) -> dict[Weight, list[ProfileNode]]:
    """Returns the first operator that computes with each weight, past any that only convert it."""
    found, dialect = {}, analysis.dialect
    for weight, users in analysis.once(users_by_weight).items():
        if ops := [op for _, op, _ in users if id(op) in nodes]:
            user = min(ops, key=lambda op: dialect.describe(op).family in ("other", "quantization"))
            found[weight] = [nodes[id(user)]]
    return found


def _portions(weight: Weight, holders: list[ProfileNode]) -> list[tuple[ProfileNode, int]]:
    """Splits a weight among the operators that hold it, since a partitioned variable is one weight in several."""
    if len(holders) == 1:
        return [(holders[0], weight.params)]
    shapes = [node.op.attributes.get("shape") for node in holders if node.op]
    sizes = [math.prod(shape) for shape in shapes if isinstance(shape, tuple) and all(type(n) is int for n in shape)]
    if len(sizes) == len(holders) and sum(sizes) == weight.params:
        return list(zip(holders, sizes, strict=True))
    return [(holders[0], weight.params)]


def _is_parameter(weight: Weight, node: ProfileNode, profiler: Profiler) -> bool:
    """True if a weight counts as a parameter.

    Beside variables, most constants are shapes, settings or initial values.
    """
    if weight.kind == "variable":
        return True
    initial = node.graph and node.op and profiler.is_initial_value(node.graph, node.op)
    return weight.params > 1 and not initial and (dtypes.is_float(weight.dtype) or weight.params > _LONGEST_SETTING)
