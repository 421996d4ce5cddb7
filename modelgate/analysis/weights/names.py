"""All the names that a person might know a weight by."""

from collections.abc import Mapping

from modelgate.analysis.analysis import Analysis
from modelgate.core.dialect import Dialect
from modelgate.core.model import Graph, Op, TensorKey, Weight

# An operator, and the input that a weight arrives as.
Use = tuple[Graph, Op, TensorKey]
_MOST_HOPS = 6


def names_by_weight(analysis: Analysis) -> Mapping[Weight, list[str]]:
    """Returns the names by which a config may refer to each weight: its own, their parts, and its operators' names."""
    users = analysis.once(users_by_weight)
    found = {}
    for weight in analysis.model.weights:
        whole = [weight.name, *weight.aliases, *(op.name for _, op, _ in users.get(weight, ()))]
        parts = [part for name in whole for part in (name, *name.split(";"))]
        # PyTorch's exporter starts each operator's name with a slash.
        found[weight] = list(dict.fromkeys([*parts, *(name[1:] for name in parts if name.startswith("/"))]))
    return found


def operator_names(name: str) -> tuple[str, ...]:
    """Returns every name by which a user may refer to an operator of this name."""
    return (name, name.removeprefix("/"), *name.split(";"))


def users_by_weight(analysis: Analysis) -> Mapping[Weight, list[Use]]:
    """Returns the operators that read each weight, directly or through casts and reads."""
    found: dict[Weight, list[Use]] = {}
    for graph in analysis.model.graphs.values():
        for key, tensor in graph.tensors.items():
            if tensor.weight:
                _add_users(found.setdefault(tensor.weight, []), analysis.dialect, graph, key)
    return found


def _add_users(found: list[Use], dialect: Dialect, graph: Graph, key: TensorKey) -> None:
    pending, seen = [(graph, key, 0)], {(graph.name, key)}
    for graph, key, hops in pending:
        for op in graph.consumers.get(key, ()):
            found.append((graph, op, key))
            if not op.captures and op.inputs[0] != key:
                continue
            onward = [(dialect.model.graphs[name], key) for name in op.calls] if key in op.captures else []
            if op.inputs[:1] == (key,) and dialect.describe(op).passes_on:
                onward += [(graph, output) for output in op.outputs if output is not None]
            for inner, output in onward:
                if hops < _MOST_HOPS and (inner.name, output) not in seen:
                    seen.add((inner.name, output))
                    pending.append((inner, output, hops + 1))
