"""This module reads a TFLite file's subgraphs, signatures and metadata into a `Model`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

from modelgate.core.errors import ReadError
from modelgate.core.model import Graph, Model, Op, Port, Signature, Tensor, TensorKey, Undecoded
from modelgate.core.operators import having_trait
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.flatbuffer import FlatBuffer, Table
from modelgate.formats.common.parsing import bytes_in_file, choose_signature, text, unique_name
from modelgate.formats.tflite import facts, metadata_buffers
from modelgate.formats.tflite.operators import FLEX, OPERATORS
from modelgate.formats.tflite.packed import Packed, packed_files
from modelgate.formats.tflite.slots import CODE, METADATA, MODEL, OPERATOR, SIGNATURE, SUBGRAPH, TENSOR, TENSOR_MAP
from modelgate.formats.tflite.tensors import BufferRange, Buffers, read_tensors
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

_METADATA_BYTES = 65536
_CUSTOM_OPTIONS_BYTES = 65536
# The runtime's own custom operators, whose options decide their output shapes.
_SIZED_BY_OPTIONS = ("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc")


class Code(NamedTuple):
    type: str
    is_custom: bool
    version: int


class OperatorDetails:
    def __init__(self, operator: Table, code: Code) -> None:
        self._operator, self._code, self.is_custom = operator, code, code.is_custom

    def custom_options(self) -> tuple[int, int]:
        """Returns the offset and the length of a custom operator's options, which may be a whole compiled network."""
        offset, size = (
            self._operator.scalar(slot, "Q") for slot in (OPERATOR.large_options_offset, OPERATOR.large_options_size)
        )
        return (offset, size) if offset > 1 else self._operator.span(OPERATOR.custom_options)

    @cached_property
    def attributes(self) -> Mapping[str, Any]:
        custom = self._operator.span(OPERATOR.custom_options)[1] or self._operator.scalar(
            OPERATOR.large_options_size, "Q"
        )
        intermediates = self._operator.scalars(OPERATOR.intermediates, "i")
        extras = {"custom_options_bytes": custom, "intermediates": intermediates}
        known = facts.options(self._operator)
        is_flex = self._code.type.startswith(FLEX)
        if custom <= _CUSTOM_OPTIONS_BYTES and (is_flex or self._code.type in _SIZED_BY_OPTIONS):
            from modelgate.formats.tflite import flex

            decode = flex.node_attributes if is_flex else flex.counts
            known = decode(bytes(self._operator.scalars(OPERATOR.custom_options, "B")))
        return known | {name: value for name, value in extras.items() if value}

    def counts(self) -> Mapping[str, int]:
        """Returns the whole numbers among a custom operator's options."""
        from modelgate.formats.tflite import flex

        is_small = self._operator.span(OPERATOR.custom_options)[1] <= _CUSTOM_OPTIONS_BYTES
        return flex.counts(bytes(self._operator.scalars(OPERATOR.custom_options, "B"))) if is_small else {}

    @property
    def notes(self) -> Mapping[str, str]:
        return {}


@dataclass(frozen=True, eq=False)
class TfliteModel(Model):
    # The types of the model's custom operators, except Flex ones.
    custom_types: frozenset[str] = frozenset()
    # By graph, each tensor's table in the file.
    tensor_tables: Mapping[str, Sequence[Table]] = field(default_factory=dict)
    # Every entry of the table of operators, used or not.
    codes: Sequence[Code] = ()
    buffers: Sequence[BufferRange] = ()
    metadata_places: Mapping[str, BufferRange] = field(default_factory=dict)


def read(tree: Tree, file: File, options: ReadOptions) -> Model:
    root = (whole := FlatBuffer(file)).root()
    subgraphs = root.tables(MODEL.subgraphs)
    if not subgraphs:
        raise ReadError(file.path, "damaged: it has no subgraph")
    buffers = Buffers(tree, file, root)
    entries = (
        (entry.string(METADATA.name), entry.scalar(METADATA.buffer, "I")) for entry in root.tables(MODEL.metadata)
    )
    places = {name: buffers.find(index, f"the metadata {name}") for name, index in entries}
    metadata = _metadata(root, places)
    tables = [subgraph.tables(SUBGRAPH.tensors) for subgraph in subgraphs]
    tensors = read_tensors(tables, buffers, compressed="COMPRESSION_METADATA" in metadata)
    codes = [_code(table) for table in root.tables(MODEL.codes)]
    names: dict[str, None] = {}
    for number, subgraph in enumerate(subgraphs):
        names[unique_name(subgraph.string(SUBGRAPH.name) or f"subgraph_{number}", names)] = None
    graph_names = list(names)
    graphs = [
        _SubgraphReader(file, name, own, codes, graph_names).read(subgraph)
        for name, own, subgraph in zip(graph_names, tensors, subgraphs, strict=True)
    ]
    signatures = tuple(_signature(file.path, table, graphs) for table in root.tables(MODEL.signatures))
    signature = next((signature for signature in signatures if signature.graph == graph_names[0]), None)
    if options.signature:
        signature = choose_signature(file.path, signatures, options.signature)
    entry = graphs[graph_names.index(signature.graph) if signature else 0]
    hiding = having_trait(OPERATORS, "hides_weights", {op.type for graph in graphs for op in graph.ops})
    ends = [0, *(place.offset + place.length for place in buffers.inside)]
    return TfliteModel(
        path=file.path,
        format="tflite",
        files={part.path: part.size for part in (file, *buffers.external_files)},
        weights=tuple(dict.fromkeys(tensor.weight for own in tensors for tensor in own if tensor.weight)),
        graphs={graph.name: graph for graph in graphs},
        inputs=_ports(entry, entry.inputs, signature.inputs if signature else ()),
        outputs=_ports(entry, entry.outputs, signature.outputs if signature else ()),
        signatures=signatures,
        signature=signature,
        format_version=root.scalar(MODEL.version, "I"),
        min_runtime_version=metadata.get("min_runtime_version") or None,
        metadata=metadata,
        custom_types=frozenset(code.type for code in codes if code.is_custom),
        descriptions=(partial(Packed, archive=packed_files(file, max(whole.reach, *ends)), metadata=places),),
        undecoded=tuple(_undecoded(file, graphs, tables, buffers)),
        codes=codes,
        buffers=buffers.inside,
        metadata_places=places,
        tensor_tables=dict(zip(graph_names, tables, strict=True)),
        uncounted_constants=tuple(
            f"{name} keeps its weights in its options; budget file bytes, or check the model before it is compiled"
            for name in hiding
        ),
    )


def _undecoded(
    file: File, graphs: Sequence[Graph], tables: Sequence[Sequence[Table]], buffers: Buffers
) -> Iterator[Undecoded]:
    for graph, own in zip(graphs, tables, strict=True):
        for op in graph.ops:
            if isinstance(op.details, OperatorDetails) and op.details.is_custom:
                yield Undecoded(f"the options of {op.type}", bytes_in_file(file, *op.details.custom_options(), op.name))
        for key, tensor in graph.tensors.items():
            if tensor.dtype == "string" and (
                place := buffers.find(own[int(key)].scalar(TENSOR.buffer, "I"), tensor.name)
            ):
                yield Undecoded("its string tensors", bytes_in_file(*place[:3], tensor.name))


def _code(table: Table) -> Code:
    # Old writers set only the byte-sized field, and some new ones only the wide one.
    number = max(table.scalar(CODE.old_builtin, "b"), table.scalar(CODE.builtin, "i"))
    name, version = facts.OPERATORS.get(number, f"BUILTIN_{number}"), table.scalar(CODE.version, "i", 1)
    if name != "CUSTOM":
        return Code(name, False, version)
    custom = table.string(CODE.custom) or name
    return Code(custom, not custom.startswith(FLEX), version)


class _SubgraphReader:
    def __init__(self, file: File, name: str, tensors: list[Tensor], codes: list[Code], graphs: list[str]) -> None:
        self._file, self._name, self._tensors, self._codes, self._graphs = file, name, tensors, codes, graphs

    def read(self, table: Table) -> Graph:
        ops = [self._op(index, operator) for index, operator in enumerate(table.tables(SUBGRAPH.operators))]
        inputs, outputs = (
            tuple(key for key in self._keys(table, slot, "its interface") if key is not None)
            for slot in (SUBGRAPH.inputs, SUBGRAPH.outputs)
        )
        for tensor in self._tensors:
            if tensor.quantization:
                for key in tensor.quantization.tensors:
                    self._within(int(key), self._tensors, f"the quantization of {tensor.name}", "tensor")
        return Graph(self._name, ops, dict(enumerate(self._tensors)), inputs, outputs)

    def _within(self, index: int, items: Sequence[object], user: str, what: str) -> int:
        if not 0 <= index < len(items):
            where = f"in {self._name}, {user} refers to {what} {index}, but there are {len(items)}"
            raise ReadError(self._file.path, f"damaged: {where}")
        return index

    def _keys(self, table: Table, slot: int, user: str) -> tuple[int | None, ...]:
        indices = table.scalars(slot, "i")
        return tuple(None if index == -1 else self._within(index, self._tensors, user, "tensor") for index in indices)

    def _op(self, index: int, table: Table) -> Op:
        user = f"operator {index}"
        code = self._codes[self._within(table.scalar(OPERATOR.code, "I"), self._codes, user, "operator code")]
        inputs, outputs = self._keys(table, OPERATOR.inputs, user), self._keys(table, OPERATOR.outputs, user)
        table.span(OPERATOR.custom_options)
        if (offset := table.scalar(OPERATOR.large_options_offset, "Q")) > 1:
            self._file.require(offset, table.scalar(OPERATOR.large_options_size, "Q"), f"the options of {user}")
        called = [
            self._graphs[self._within(number, self._graphs, user, "subgraph")]
            for value in facts.options(table, only_subgraphs=True).values()
            for number in (value if isinstance(value, tuple) else (value,))
        ]
        # Operators have no names of their own.
        name = self._tensors[outputs[0]].name if outputs and outputs[0] is not None else f"{code.type}_{index}"
        return Op(name, code.type, inputs, outputs, OperatorDetails(table, code), code.version, tuple(called))


def _port(graph: Graph, tensor_key: TensorKey, key: str | None) -> Port:
    tensor = graph.tensors[tensor_key]
    quantization = tensor.quantization
    scale = zero_point = None
    if quantization and len(quantization.scales) == 1:
        scale, zero_point = quantization.scales[0], next(iter(quantization.zero_points), 0)
    # Older converters store no shape for what an operator gives, and that reads as a scalar's.
    shape = None if tensor.may_be_unranked and tensor_key in graph.producers else tensor.shape
    return Port(tensor.name, tensor.dtype, shape, key, scale, zero_point, tensor_key)


def _ports(graph: Graph, tensor_keys: tuple[TensorKey, ...], keyed: tuple[Port, ...]) -> tuple[Port, ...]:
    keys = {port.tensor: port.key for port in keyed}
    return tuple(_port(graph, tensor_key, keys.get(tensor_key)) for tensor_key in tensor_keys)


def _signature(path: str, table: Table, graphs: list[Graph]) -> Signature:
    key, number = table.string(SIGNATURE.key), table.scalar(SIGNATURE.subgraph, "I")
    sides = [
        [(item.scalar(TENSOR_MAP.tensor, "I"), item.string(TENSOR_MAP.name)) for item in table.tables(slot)]
        for slot in (SIGNATURE.inputs, SIGNATURE.outputs)
    ]
    if number >= len(graphs) or any(index not in graphs[number].tensors for side in sides for index, _ in side):
        raise ReadError(path, f"damaged: the signature {key} refers to a subgraph or a tensor that is not there")
    inputs, outputs = (tuple(_port(graphs[number], *item) for item in side) for side in sides)
    return Signature(key, inputs, outputs, graphs[number].name)


def _metadata(root: Table, places: Mapping[str, BufferRange]) -> dict[str, str]:
    found = {"description": description} if (description := root.string(MODEL.description)) else {}
    for name, place in places.items():
        content = place.file.read(place.offset, min(place.length, _METADATA_BYTES)).rstrip(b"\0")
        # Most entries are flatbuffers of their own, of which the readable parts are what a person can check.
        found[name] = " ".join(map(text, re.findall(rb"[ -~]{4,}", content))) if b"\0" in content else text(content)
        if name == "TFLITE_METADATA" and content[4:8] == b"M001":
            found.update(metadata_buffers.card(place))
        elif name == "CONVERSION_METADATA":
            found[name] = metadata_buffers.conversion(place) or found[name]
    return found
