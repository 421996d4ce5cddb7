"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.protobuf import wire
from modelgate.formats.common.protobuf.peek import Peek
from modelgate.formats.reader import Layout, Reader
from modelgate.sources.files import File
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.dialect import Dialect
    from modelgate.core.model import Model

_GRAPH = 7
_FIRST_OPERATOR = (_GRAPH, 1, 4)
_NUMBERS = (1, 5)
_MESSAGES_AND_TEXT = (2, 3, 4, 6, 7, 8, 14, 20, 25, 26)


def _sniff(file: File, head: bytes) -> bool:
    """Says whether a file is ONNX. There is no magic number, so it looks for a version and a graph field."""
    fields = (message := Peek.of(file)).fields
    if message.at(*_FIRST_OPERATOR).text.isalnum():
        # A graph that lost or gained bytes is followed by nonsense.
        fields = fields[: [field.number for field in fields].index(_GRAPH) + 1]
    expected = dict.fromkeys(_NUMBERS, wire.VARINT) | dict.fromkeys(_MESSAGES_AND_TEXT, wire.LENGTH)
    if not fields or any(expected.get(field.number, field.wire_type) != field.wire_type for field in fields):
        return False
    has_graph = any(field.number == _GRAPH for field in fields)
    has_version = any(field.number == 1 and field.value < 100 for field in fields)
    # A SavedModel starts with a version too, so without a graph only the name says that this one was cut short.
    return (has_graph and has_version) or (suffix(file.path) == ".onnx" and (has_graph or fields[0].number == 1))


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.onnx.model import read

    return read(tree, file)


def _dialect(model: Model) -> Dialect:
    from modelgate.formats.onnx.dialect import Onnx

    return Onnx(model)


class _ExternalData(Layout):
    names_data = (".onnx",)


_REMEDIES = Remedies(
    to_float16="use onnxruntime.transformers.float16.convert_float_to_float16",
    to_int8="use onnxruntime.quantization.quantize_dynamic or quantize_static",
    cut_overhead="clear doc strings, node metadata and value_info, and shorten the names",
    add_metadata="add it to the model's metadata_props",
)
_FORMAT = Format(
    "onnx",
    _dialect,
    frozenset({"opsets", "ir_version"}),
    _REMEDIES,
    version_title="IR",
    default_opset="ai.onnx",
    headline={"producer_name": "from"},
    loaded_by="onnxruntime",
    feeds_by_name=True,
)
ONNX = Reader("ONNX", (_FORMAT,), _sniff, _read, (".onnx",), (".pb",), _ExternalData(), is_embedded=True)
