"""This module converts a GraphDef's nodes and functions to `Graph` objects."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from modelgate.core import dtypes, limits
from modelgate.core.errors import ReadError
from modelgate.core.model import Graph, Op, Shape, Tensor, TensorKey, Weight
from modelgate.formats.common.parsing import text, unique_name
from modelgate.formats.common.protobuf.weightless import Weightless
from modelgate.formats.tensorflow import facts, protos

_CONSTANTS = ("Const", "HostConst")
# Up to this producer version, a Placeholder could not tell a scalar from an unknown rank.
_LAST_AMBIGUOUS_PRODUCER = 21


class NodeDetails:
    def __init__(self, node: Any, weightless: Weightless, overrides: Mapping[str, Any]) -> None:
        self._node, self._weightless, self._overrides = node, weightless, overrides

    @cached_property
    def attributes(self) -> Mapping[str, Any]:
        node = self._node
        stored = {key: protos.attribute(self._weightless, value, node.name) for key, value in sorted(node.attr.items())}
        return {**facts.defaults(node.op), **stored, **self._overrides}

    @property
    def text(self) -> str | None:
        """The string that a constant holds, if it holds just one."""
        strings = self._node.attr["value"].tensor.string_val if "value" in self._node.attr else []
        return text(strings[0]) if len(strings) == 1 else None

    @property
    def notes(self) -> Mapping[str, str]:
        return {"device": self._node.device} if self._node.device else {}


def tensor_key(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def read_graphs(graph_def: Any, weightless: Weightless) -> dict[str, Graph]:
    """Returns the main graph, still without inputs or outputs, and then a graph for each function."""
    functions = {function.signature.name: function for function in graph_def.library.function}
    producer = graph_def.versions.producer
    count = len(graph_def.node) + sum(len(function.node_def) for function in functions.values())
    limits.require_within(weightless.file.path, "operators", count, limits.OPERATORS)
    main = _GraphReader(weightless, functions, producer, unique_name("main", functions), graph_def.node).graph()
    tensors = len(main.tensors)
    graphs = {main.name: main}
    for name, function in functions.items():
        graphs[name] = _GraphReader(weightless, functions, producer, name, function.node_def).function(function)
        tensors += len(graphs[name].tensors)
        limits.require_within(weightless.file.path, "tensors", tensors, limits.TENSORS)
    return graphs


class _GraphReader:
    def __init__(self, weightless: Weightless, functions: Mapping[str, Any], producer: int, name: str, nodes: Any):
        self._weightless, self._path, self._functions = weightless, weightless.file.path, functions
        self._producer, self._name = producer, name
        self._nodes = {node.name: node for node in nodes}
        if len(self._nodes) != len(nodes) or "" in self._nodes:
            raise ReadError(self._path, f"damaged: in {name}, a node has no name or the name of another")
        self._tensors: dict[TensorKey, Tensor] = {}
        self._outputs: dict[str, list[TensorKey]] = {}
        # Tensor keys, by the `node:argument:index` spelling that a function's nodes use.
        self._spellings: dict[str, TensorKey] = {}
        self._unknown: set[str] = set()
        for node in self._nodes.values():
            self._declare(node)

    def graph(self) -> Graph:
        return Graph(self._name, self._ops(), self._tensors, (), ())

    def function(self, function: Any) -> Graph:
        inputs = []
        for index, argument in enumerate(function.signature.input_arg):
            stored = _stored_shapes(function.arg_attr[index].attr) if index in function.arg_attr else []
            # Not `name:0`, which a node of the same name may have.
            key = self._spellings[argument.name] = argument.name
            self._tensors[key] = Tensor(key, protos.dtype(argument.type), stored[0] if stored else None)
            inputs.append(key)
        returned = [function.ret.get(argument.name, argument.name) for argument in function.signature.output_arg]
        outputs = tuple(self._resolve(name, f"the result of {self._name}") for name in returned)
        effects = tuple(sorted(function.control_ret.values()))
        return Graph(self._name, self._ops(), self._tensors, tuple(inputs), outputs, control_outputs=effects)

    def _declare(self, node: Any) -> None:
        name, stored = node.name, _stored_shapes(node.attr)
        if not node.op:
            raise ReadError(self._path, f"damaged: the node {name} has no operator")
        if node.op in self._functions:
            arguments = self._functions[node.op].signature.output_arg
            outputs = [facts.Output(argument.name, 0, protos.dtype(argument.type)) for argument in arguments]
        elif facts.is_stock(node.op):
            outputs = facts.outputs(self._path, node)
        else:
            self._unknown.add(name)
            outputs = [facts.Output("", place, None) for place in range(len(stored) or 1)]
        limits.require_within(self._path, "tensors", len(self._tensors) + len(outputs), limits.TENSORS)
        self._outputs[name] = []
        for index, output in enumerate(outputs):
            key = self._add_output(name, output.dtype, stored[index] if index < len(stored) else None)
            self._spellings[f"{name}:{output.argument}:{output.place}"] = key
        if node.op in _CONSTANTS and outputs:
            self._tensors[f"{name}:0"] = self._constant(node)
        elif node.op == "Placeholder":
            self._tensors[f"{name}:0"] = Tensor(name, outputs[0].dtype, self._placeholder_shape(node, stored))

    def _add_output(self, node: str, dtype: str | None, shape: Shape) -> TensorKey:
        index = len(self._outputs[node])
        key = f"{node}:{index}"
        self._outputs[node].append(key)
        self._tensors[key] = Tensor(key if index else node, dtype, shape)
        return key

    def _constant(self, node: Any) -> Tensor:
        dtype, shape, values = protos.tensor(self._weightless, node.attr["value"].tensor, node.name)
        if values is None:
            return Tensor(node.name, dtype, shape)
        params = math.prod(shape)
        name = f"{self._name}/{node.name}" if self._name in self._functions else node.name
        weight = Weight(name, "constant", dtype, shape, params, dtypes.byte_size(dtype, params), values)
        return Tensor(node.name, dtype, shape, weight)

    def _placeholder_shape(self, node: Any, stored: list[Shape]) -> Shape:
        shape = protos.shape(node.attr["shape"].shape) if "shape" in node.attr else None
        if shape == () and self._producer <= _LAST_AMBIGUOUS_PRODUCER:
            shape = None
        known = stored[0] if stored else None
        if shape is None or known is None or len(known) != len(shape):
            return known if shape is None else shape
        return tuple(other if size is None else size for size, other in zip(shape, known, strict=True))

    def _resolve(self, name: str, user: str) -> TensorKey:
        if key := self._spellings.get(name):
            return key
        if (key := tensor_key(name)) in self._tensors:
            return key
        node, _, rest = key.partition(":")
        if node not in self._unknown:
            raise ReadError(self._path, f"dangling input: {user} reads {name}, which nothing produces")
        # An unknown operator has the outputs that other nodes read.
        wanted = int(rest) if rest.isdecimal() and len(rest) < 6 else None
        if wanted is None:
            wanted = sum(self._spellings.get(f"{node}::{place}") is None for place in range(len(self._outputs[node])))
            self._spellings.pop(f"{node}::{wanted}", None)
        while len(self._outputs[node]) <= wanted:
            self._add_output(node, None, None)
        return self._spellings.setdefault(name, self._outputs[node][wanted])

    def _ops(self) -> list[Op]:
        # Inputs first: reading them is what gives unknown operators their outputs.
        inputs = {
            name: tuple(self._resolve(spelling, name) for spelling in node.input if not spelling.startswith("^"))
            for name, node in self._nodes.items()
        }
        return [self._op(node, inputs[name]) for name, node in self._nodes.items()]

    def _strings(self, key: TensorKey) -> tuple[str, ...]:
        """Returns the strings that a constant tensor holds, such as the output shapes that a RestoreV2 is given."""
        node = self._nodes.get(str(key).removesuffix(":0"))
        return tuple(map(text, node.attr["value"].tensor.string_val)) if node and node.op == "Const" else ()

    def _op(self, node: Any, inputs: tuple[TensorKey, ...]) -> Op:
        name, kind = node.name, node.op
        waits_for = tuple(spelling[1:] for spelling in node.input if spelling.startswith("^"))
        for other in waits_for:
            if other not in self._nodes and other not in self._spellings:
                raise ReadError(self._path, f"dangling input: {name} waits for {other}, which is not in the graph")
        named = (kind, *protos.function_names(node)) if self._functions else ()
        overrides: dict[str, Any] = {"shape": self._tensors[f"{name}:0"].shape} if kind == "Placeholder" else {}
        if kind in ("RestoreV2", "RestoreSlice") and len(inputs) == 3:
            overrides = {"shape_and_slices": self._strings(inputs[2])}
        return Op(
            name,
            kind,
            inputs,
            tuple(self._outputs[name]),
            NodeDetails(node, self._weightless, overrides),
            calls=tuple(function for function in named if function in self._functions),
            control_inputs=waits_for,
        )


def _stored_shapes(attr: Any) -> list[Shape]:
    return [protos.shape(size) for size in attr["_output_shapes"].list.shape] if "_output_shapes" in attr else []
