"""An ORT file, restated as the ONNX model that it holds. The weights stay where they are."""

from dataclasses import replace
from typing import Any

from modelgate.core import limits
from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.model import Model
from modelgate.formats.common.flatbuffer import FlatBuffer, Table, slots
from modelgate.formats.common.protobuf.schema import message_class
from modelgate.formats.common.protobuf.weightless import Weightless
from modelgate.formats.onnx.model import from_proto
from modelgate.formats.onnx.tensors import EXTERNAL, TensorReader
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

_MODEL = slots(
    "ir_version opset_import producer_name producer_version domain model_version doc_string graph graph_doc_string "
    "metadata_props"
)
_GRAPH = slots("initializers node_args nodes _ _ inputs outputs sparse_initializers")
_NODE = slots("name doc_string domain _ _ op_type _ _ inputs outputs attributes")
_ATTRIBUTE = slots("name _ type f i s t g floats ints strings")
_TENSOR = slots("name _ dims data_type raw_data")
_OLDEST, _NEWEST = 1, 6
_ITSELF = "."


def read(tree: Tree, file: File) -> Model:
    root = FlatBuffer(file).root()
    version, stored = root.string(0), root.required(1, "the model")
    if not (version.isdecimal() and len(version) < 4 and _OLDEST <= int(version) <= _NEWEST):
        raise ReadError(file.path, f"it is of the unknown ORT format version {version[:20]!r}", UPGRADE)
    proto = message_class("onnx/onnx", "ModelProto")()
    proto.ir_version, proto.model_version = (stored.scalar(at, "q") for at in (_MODEL.ir_version, _MODEL.model_version))
    for name in ("producer_name", "producer_version", "domain", "doc_string"):
        setattr(proto, name, stored.string(getattr(_MODEL, name)).encode())
    # The runtime writes the largest number for a version that was not set.
    proto.model_version %= 2**63 - 1
    for entry in stored.tables(_MODEL.metadata_props):
        proto.metadata_props.add(key=entry.string(0).encode(), value=entry.string(1).encode())
    domains = {""}
    _graph(file.path, stored.required(_MODEL.graph, "the graph"), proto.graph, domains, 0)
    # It imports every domain that the runtime has, used or not.
    for opset in stored.tables(_MODEL.opset_import):
        if opset.string(0) in domains:
            proto.opset_import.add(domain=opset.string(0), version=opset.scalar(1, "q"))
    tensors = TensorReader(tree, Weightless(file))
    tensors.external_files[_ITSELF] = file
    model = from_proto(file, proto, tensors)
    return replace(model, format="ort", metadata={**model.metadata, "ort_version": version})


def _graph(path: str, stored: Table, proto: Any, domains: set[str], depth: int) -> None:
    limits.require_within(path, "levels of nesting", depth, limits.NESTING_DEPTH)
    proto.SetInParent()
    for initializer in stored.tables(_GRAPH.initializers):
        _tensor(initializer, proto.initializer.add())
    for initializer in stored.tables(_GRAPH.sparse_initializers):
        sparse = proto.sparse_initializer.add(dims=initializer.scalars(2, "q"))
        _tensor(initializer.required(0, "a sparse tensor's values"), sparse.values)
        _tensor(initializer.required(1, "a sparse tensor's indices"), sparse.indices)
    types = {table.string(0): table.table(2) for table in stored.tables(_GRAPH.node_args)}
    for stored_node in stored.tables(_GRAPH.nodes):
        node = proto.node.add(
            name=stored_node.string(_NODE.name),
            op_type=stored_node.string(_NODE.op_type),
            domain=stored_node.string(_NODE.domain),
            doc_string=stored_node.string(_NODE.doc_string).encode(),
            input=stored_node.strings(_NODE.inputs),
            output=stored_node.strings(_NODE.outputs),
        )
        domains.add(node.domain)
        for attribute in stored_node.tables(_NODE.attributes):
            if body := _attribute(attribute, added := node.attribute.add()):
                _graph(path, body, added.g, domains, depth + 1)
    inner = [name for node in proto.node for name in node.output if name]
    inputs, outputs = stored.strings(_GRAPH.inputs), stored.strings(_GRAPH.outputs)
    for described, names in ((proto.input, inputs), (proto.output, outputs), (proto.value_info, inner)):
        for name in names:
            _type(types.get(name), described.add(name=name).type)


def _attribute(stored: Table, proto: Any) -> Table | None:
    """Copies an attribute into its ONNX message, and returns the graph that it holds, if any."""
    proto.name, proto.type = stored.string(_ATTRIBUTE.name), stored.scalar(_ATTRIBUTE.type, "i")
    if proto.type == 1:
        proto.f = stored.scalar(_ATTRIBUTE.f, "f")
    elif proto.type == 2:
        proto.i = stored.scalar(_ATTRIBUTE.i, "q")
    elif proto.type == 3:
        proto.s = stored.string(_ATTRIBUTE.s).encode()
    elif tensor := stored.table(_ATTRIBUTE.t):
        _tensor(tensor, proto.t)
    proto.floats.extend(stored.scalars(_ATTRIBUTE.floats, "f"))
    proto.ints.extend(stored.scalars(_ATTRIBUTE.ints, "q"))
    proto.strings.extend(string.encode() for string in stored.strings(_ATTRIBUTE.strings))
    return stored.table(_ATTRIBUTE.g)


def _tensor(stored: Table, proto: Any) -> None:
    proto.name, proto.data_type = stored.string(_TENSOR.name), stored.scalar(_TENSOR.data_type, "i")
    proto.dims.extend(stored.scalars(_TENSOR.dims, "q"))
    offset, length = stored.span(_TENSOR.raw_data)
    proto.data_location = EXTERNAL
    for key, value in (("location", _ITSELF), ("offset", offset), ("length", length)):
        proto.external_data.add(key=key.encode(), value=str(value).encode())


def _type(stored: Table | None, proto: Any) -> None:
    kind, value = (stored.scalar(1, "B"), stored.table(2)) if stored else (0, None)
    if kind in (2, 3):
        (proto.sequence_type if kind == 2 else proto.map_type).SetInParent()
    elif kind == 1 and value:
        proto.tensor_type.elem_type = value.scalar(0, "i")
        if shape := value.table(1):
            proto.tensor_type.shape.SetInParent()
            for size in (table.table(0) for table in shape.tables(0)):
                dim = proto.tensor_type.shape.dim.add()
                if size and size.scalar(0, "b") == 1:
                    dim.dim_value = size.scalar(1, "q")
                elif size and size.string(2):
                    dim.dim_param = size.string(2)
