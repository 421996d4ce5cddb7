"""An ONNX file's graph, bodies and functions."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.core.model import Details, Graph, Model, Op, Port, Tensor, TensorKey, Undecoded
from modelgate.core.operators import having_trait
from modelgate.formats.common.parsing import bytes_in_memory, text, unique_name, weights_of
from modelgate.formats.common.protobuf.schema import message_class
from modelgate.formats.common.protobuf.weightless import Weightless
from modelgate.formats.onnx.attributes import NodeDetails
from modelgate.formats.onnx.operators import OPERATORS, TREES
from modelgate.formats.onnx.tensors import TensorReader, declared
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

_DEFAULT_DOMAINS = ("", "ai.onnx")
# The standard operators that hold a weight or graphs; the attributes of the others need no look.
_WITH_CONTENT = frozenset({"Constant", "If", "Loop", "Scan", "SequenceMap"})
_NO_DETAILS = Details()


def read(tree: Tree, file: File) -> Model:
    proto, weightless = Weightless.parse(file, message_class("onnx/onnx", "ModelProto"))
    return from_proto(file, proto, TensorReader(tree, weightless))


def from_proto(file: File, proto: Any, tensors: TensorReader) -> Model:
    if not proto.HasField("graph"):
        raise ReadError(file.path, "truncated or damaged: it has no graph")
    # The operator sets follow the graph, so this is how a cut right after the graph shows.
    if proto.ir_version >= 3 and not proto.opset_import:
        raise ReadError(file.path, "truncated or damaged: it names no operator set")
    graphs = _with_aliases(_GraphReader(file.path, proto, tensors).read(), tensors)
    main = next(iter(graphs.values()))
    declared_outputs = [declared(output) for output in proto.graph.output]
    model = Model(
        path=file.path,
        format="onnx",
        files={part.path: part.size for part in (file, *tensors.external_files.values())},
        weights=weights_of(graphs.values()),
        graphs=graphs,
        inputs=tuple(_port(main.tensors[key]) for key in main.inputs),
        outputs=tuple(map(_port, declared_outputs)),
        opsets={_domain(entry.domain): entry.version for entry in proto.opset_import},
        format_version=proto.ir_version,
        metadata=_metadata(proto),
        undecoded=tuple(tensors.texts),
    )
    if not model.opsets.keys() - {""}:
        return model
    if not TREES.isdisjoint(model.op_counts):
        from modelgate.formats.onnx.trees import with_trees

        model = with_trees(model)
    hiding = having_trait(OPERATORS, "hides_weights", model.op_counts)
    causes = tuple(f"{name} keeps its weights in attributes; budget file bytes instead" for name in hiding)
    hidden = (
        Undecoded(f"the attributes of {op.type}", bytes_in_memory(op.details.stored))
        for _, op in model.find_ops(hiding.__contains__)
        if isinstance(op.details, NodeDetails)
    )
    return replace(
        model, uncounted_constants=(*model.uncounted_constants, *causes), undecoded=(*model.undecoded, *hidden)
    )


def _domain(name: str) -> str:
    return "" if name in _DEFAULT_DOMAINS else name


def _port(tensor: Tensor) -> Port:
    return Port(tensor.name, tensor.dtype, tensor.shape, tensor=tensor.name, is_optional=tensor.dtype == "optional")


def _metadata(proto: Any) -> dict[str, str]:
    fields = {
        "producer_name": text(proto.producer_name),
        "producer_version": text(proto.producer_version),
        "domain": text(proto.domain),
        "model_version": str(proto.model_version or ""),
        "doc_string": text(proto.doc_string),
        "graph_doc_string": text(proto.graph.doc_string),
    }
    properties = {text(entry.key): text(entry.value) for entry in (*proto.graph.metadata_props, *proto.metadata_props)}
    return {key: value for key, value in fields.items() if value} | properties


def _with_aliases(graphs: dict[str, Graph], reader: TensorReader) -> dict[str, Graph]:
    if not reader.aliases:
        return graphs
    named = {weight: replace(weight, aliases=tuple(names)) for weight, names in reader.aliases.items()}

    def renamed(tensor: Tensor) -> Tensor:
        return tensor._replace(weight=named.get(tensor.weight, tensor.weight)) if tensor.weight else tensor

    return {
        name: replace(graph, tensors={key: renamed(tensor) for key, tensor in graph.tensors.items()})
        for name, graph in graphs.items()
    }


def _function_name(domain: str, name: str, overload: str) -> str:
    return f"{domain}::{name}:{overload}" if overload else f"{domain}::{name}"


class _GraphReader:
    def __init__(self, path: str, proto: Any, tensors: TensorReader) -> None:
        self._path, self._proto, self._tensors = path, proto, tensors
        self._functions = {
            _function_name(function.domain, function.name, function.overload): function for function in proto.functions
        }
        # A name is reserved before its graph is read, which keeps the main graph first.
        self._graphs: dict[str, Graph | None] = {}

    def read(self) -> dict[str, Graph]:
        self._require_defined(*self._graph(self._proto.graph, "main", None))
        for name, function in self._functions.items():
            self._graphs[name] = None
            tensors: dict[TensorKey, Tensor] = {info.name: declared(info) for info in function.value_info}
            free = self._finish(name, function.node, tensors, tuple(function.input), tuple(function.output), {}, None)
            self._require_defined(name, free)
        return {name: graph for name, graph in self._graphs.items() if graph}

    def _require_defined(self, name: str, free: tuple[TensorKey, ...]) -> None:
        graph = self._graphs[name]
        if graph and free:
            user = next((f"{op.type} {op.name}" for op in graph.consumers.get(free[0], ())), f"the output of {name}")
            raise ReadError(self._path, f"dangling input: {user} reads {free[0]}, which nothing produces")

    def _graph(self, proto: Any, name: str, parent: str | None) -> tuple[str, tuple[TensorKey, ...]]:
        """Reads a graph. Returns its name, and the tensors that it expects from the graphs around it."""
        name = unique_name(name, self._graphs)
        self._graphs[name] = None
        limits.require_within(self._path, "tensors", len(proto.initializer) + len(proto.value_info), limits.TENSORS)
        stored = [self._tensors.dense(tensor, tensor.name) for tensor in proto.initializer]
        stored += [self._tensors.sparse(tensor, tensor.values.name) for tensor in proto.sparse_initializer]
        described = chain(map(declared, chain(proto.value_info, proto.output, proto.input)), stored)
        tensors: dict[TensorKey, Tensor] = {tensor.name: tensor for tensor in described}
        defined = {tensor.name: tensor.name for tensor in stored}
        inputs = tuple(port.name for port in proto.input if port.name not in defined)
        outputs = tuple(port.name for port in proto.output)
        return name, self._finish(name, proto.node, tensors, inputs, outputs, defined, parent)

    def _finish(
        self,
        name: str,
        nodes: Any,
        tensors: dict[TensorKey, Tensor],
        inputs: tuple[str, ...],
        outputs: tuple[str, ...],
        defined: dict[str, str],
        parent: str | None,
    ) -> tuple[TensorKey, ...]:
        """Builds a graph from its nodes, and returns the tensors that it reads from the graphs around it.

        `defined` gives each tensor's name as the one string that all its readers share.
        """
        limits.require_within(self._path, "operators", len(nodes), limits.OPERATORS)
        defined.update(zip(inputs, inputs, strict=True))
        defined.pop("", None)
        ops, awaited = [], set[TensorKey](outputs)
        gives: tuple[str, ...] = ()
        for node in nodes:
            reads = tuple(map(defined.get, node.input[:]))
            # Many read just what the one before gives, and can share its tuple.
            reads, gives = gives if reads == gives else reads, tuple(node.output[:])
            if None in reads:
                reads = tuple(key or None for key in node.input)
                awaited.update(filter(None, reads))
            for key in gives:
                if key:
                    defined[key] = key
            ops.append(op := self._op(node, reads, gives, name, tensors))
            awaited.update(op.captures)
        self._graphs[name] = Graph(name, ops, tensors, inputs, outputs, parent)
        return tuple(sorted((key for key in awaited if key not in defined), key=str))

    def _op(
        self,
        node: Any,
        inputs: tuple[str | None, ...],
        outputs: tuple[str | None, ...],
        graph: str,
        tensors: dict[TensorKey, Tensor],
    ) -> Op:
        kind, domain = sys.intern(node.op_type), node.domain
        name = node.name or (outputs[0] or "" if outputs else kind)
        if "" in outputs:
            outputs = tuple(key or None for key in outputs)
        if not domain and kind not in _WITH_CONTENT and not self._functions:
            has_details = node.attribute or node.doc_string or node.metadata_props
            return Op(name, kind, inputs, outputs, NodeDetails(node, self._tensors) if has_details else _NO_DETAILS)
        function = _function_name(domain, kind, node.overload)
        domain = _domain(domain)
        if kind == "Constant" and not domain and outputs and outputs[0] and node.attribute:
            tensors[outputs[0]] = self._tensors.constant(node.attribute[0], outputs[0])
        bodies, called, captures = self._bodies(node, name, graph)
        calls = (function, *called) if function in self._functions else called
        details = NodeDetails(node, self._tensors, bodies, self._functions.get(function))
        return Op(name, f"{domain}::{kind}" if domain else kind, inputs, outputs, details, 1, calls, captures)

    def _bodies(
        self, node: Any, op_name: str, parent: str
    ) -> tuple[Mapping[str, Any], tuple[str, ...], tuple[TensorKey, ...]]:
        by_attribute: dict[str, Any] = {}
        read: list[tuple[str, tuple[TensorKey, ...]]] = []
        for attribute in node.attribute:
            single = attribute.HasField("g")
            protos = [attribute.g] if single else attribute.graphs
            if found := [self._graph(proto, f"{op_name}/{attribute.name}", parent) for proto in protos]:
                by_attribute[attribute.name] = found[0][0] if single else tuple(name for name, _ in found)
                read += found
        captures = dict.fromkeys(key for _, free in read for key in free)
        return by_attribute, tuple(name for name, _ in read), tuple(captures)
