"""This module joins a graph's variables with its checkpoint's, so that each counts once."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from modelgate.core import dtypes
from modelgate.core.errors import ReadError
from modelgate.core.model import Graph, Op, TensorKey, Weight
from modelgate.formats.common.parsing import checked_shape, text
from modelgate.formats.tensorflow import roles

_PART = re.compile(r"/part_\d+(?=/|$)")


class Variables(NamedTuple):
    # The weights, by the output tensor of the variable's node.
    in_graph: dict[TensorKey, Weight]
    weights: list[Weight]
    uncounted: list[str]


def join(path: str, graphs: Mapping[str, Graph], graph_def: Any, saved: Mapping[str, Weight]) -> Variables:
    main = next(iter(graphs.values()))
    nodes = [op for op in main.ops if op.type in roles.VARIABLE_OPS and op.attributes.get("dtype") in dtypes.BITS]
    keys = _saved_keys(nodes, dict(_restored_from(graphs, graph_def)) if saved and nodes else {}, saved)
    state = roles.applied_state(main) if nodes else set()
    sharers: dict[str, list[Op]] = {}
    in_graph: dict[TensorKey, Weight] = {}
    uncounted = []
    for op in nodes:
        shape = op.attributes.get("shape")
        if op.name in keys:
            sharers.setdefault(keys[op.name], []).append(op)
        elif not isinstance(shape, tuple) or not all(isinstance(size, int) for size in shape):
            uncounted.append(f"the graph does not give the shape of the variable {op.name}; pass its checkpoint")
        else:
            dtype, sizes = op.attributes["dtype"], checked_shape(path, op.name, shape)
            role = "optimizer" if f"{op.name}:0" in state else roles.by_name(op.name)
            size = dtypes.byte_size(dtype, math.prod(sizes))
            in_graph[f"{op.name}:0"] = Weight(
                op.name,
                kind="variable",
                dtype=dtype,
                shape=sizes,
                params=math.prod(sizes),
                bytes=size,
                values=None,
                role=role,
            )
    joined = dict(saved)
    for key, ops in sharers.items():
        _require_fit(path, ops, saved[key])
        joined[key] = _named_as_in_graph(saved[key], ops, any(f"{op.name}:0" in state for op in ops))
        in_graph.update({f"{op.name}:0": joined[key] for op in ops})
    return Variables(in_graph, list(dict.fromkeys([*joined.values(), *in_graph.values()])), uncounted[:1])


def _require_fit(path: str, ops: list[Op], weight: Weight) -> None:
    shape = ops[0].attributes.get("shape")
    whole = len(ops) == 1 and not _PART.search(ops[0].name)
    # TensorFlow 1 writes an empty shape for a variable whose shape is open.
    if whole and isinstance(shape, tuple) and shape and None not in shape and shape != weight.shape:
        cause = f"the variable {ops[0].name} is {list(shape)} in the graph, but {list(weight.shape)} in the checkpoint"
        raise ReadError(path, cause, "Use the checkpoint that was saved with this graph.")


def _named_as_in_graph(weight: Weight, ops: list[Op], is_state: bool) -> Weight:
    # An object-based key such as `layer_with_weights-0/kernel/.ATTRIBUTES/VARIABLE_VALUE` tells a person little,
    # but more than the name that a variable gets when its author gave none.
    by_object = weight.name.endswith(roles.VALUE_SUFFIX)
    name = weight.name.removesuffix(roles.VALUE_SUFFIX)
    if by_object and not re.fullmatch(r"Variable(_\d+)?", ops[0].name):
        name = _PART.sub("", ops[0].name)
    aliases = dict.fromkeys(other for other in (*(op.name for op in ops), weight.name) if other != name)
    return replace(weight, name=name, aliases=tuple(aliases), role="optimizer" if is_state else weight.role)


def _saved_keys(nodes: list[Op], restored: Mapping[TensorKey, str], saved: Mapping[str, Weight]) -> dict[str, str]:
    """Returns the checkpoint key of each variable that has one: from the graph's saver, or else by name."""
    keys = {}
    for op in nodes:
        candidates = (restored.get(f"{op.name}:0"), op.name, _PART.sub("", op.name), op.attributes.get("shared_name"))
        if key := next((key for key in candidates if key in saved), None):
            keys[op.name] = key
    # Object-based keys are not names, so only type and shape are left to go by. Such a checkpoint has every variable,
    # so one that still has no key of its own is a second handle, as Keras 3 leaves, on a variable that has.
    alike: dict[tuple[Any, Any], list[str]] = {}
    claimed = set(keys.values())
    for key in sorted(saved, key=lambda key: (key not in claimed, key)):
        if key.endswith(roles.VALUE_SUFFIX):
            alike.setdefault((saved[key].dtype, saved[key].shape), []).append(key)
    for op in nodes:
        if op.name not in keys and (found := alike.get((op.attributes["dtype"], op.attributes.get("shape")))):
            keys[op.name] = found.pop() if len(found) > 1 else found[0]
    return keys


def _restored_from(graphs: Mapping[str, Graph], graph_def: Any) -> Iterator[tuple[TensorKey, str]]:
    """Yields each tensor of the main graph that is assigned from a checkpoint, with the key that it is read from."""
    main = next(iter(graphs.values()))
    yield from _assignments(main, graph_def.node)
    functions = {function.signature.name: function for function in graph_def.library.function}
    for op in main.ops:
        for name in op.calls:
            passed = dict(zip(graphs[name].inputs, op.inputs, strict=False))
            for argument, key in _assignments(graphs[name], functions[name].node_def):
                if (variable := passed.get(argument)) is not None:
                    yield variable, key


def _assignments(graph: Graph, nodes: Any) -> Iterator[tuple[TensorKey, str]]:
    restores = [op for op in graph.ops if op.type == "RestoreV2" and len(op.inputs) > 1]
    if not restores:
        return
    lists = {f"{node.name}:0": node.attr["value"].tensor.string_val for node in nodes if node.op == "Const"}
    keys = {
        output: text(key)
        for op in restores
        for output, key in zip(op.outputs, lists.get(str(op.inputs[1]), ()), strict=False)
    }
    for op in graph.ops:
        if op.type in ("Assign", "AssignVariableOp") and len(op.inputs) == 2:
            variable, value = op.inputs
            if variable is not None and value is not None and (key := keys.get(roles.behind_reads(graph, value))):
                yield variable, key
