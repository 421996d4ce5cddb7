"""ONNX models."""

from __future__ import annotations

from modelgate.core.model import Model, ReadOptions
from modelgate.readers.protobuf import wire
from modelgate.readers.protobuf.peek import Peek
from modelgate.readers.reader import Reader
from modelgate.sources.paths import suffix
from modelgate.sources.tree import File, Tree

_GRAPH = 7
_NUMBERS = (1, 5)
_MESSAGES_AND_TEXT = (2, 3, 4, 6, 7, 8, 14, 20, 25, 26)


def _sniff(file: File, head: bytes) -> bool:
    """There is no magic number: a model has a version, and a graph, in fields of the right types."""
    fields = Peek.of(file).fields
    expected = dict.fromkeys(_NUMBERS, wire.VARINT) | dict.fromkeys(_MESSAGES_AND_TEXT, wire.LENGTH)
    if not fields or any(expected.get(field.number, field.wire_type) != field.wire_type for field in fields):
        return False
    has_graph = any(field.number == _GRAPH for field in fields)
    has_version = any(field.number == 1 and field.value < 100 for field in fields)
    # A SavedModel starts with a version too, so without a graph only the name says that this one was cut short.
    return (has_graph and has_version) or (suffix(file.path) == ".onnx" and (has_graph or fields[0].number == 1))


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.readers.onnx.model import read

    return read(tree, file)


READER = Reader("ONNX", (".onnx",), (".pb",), _sniff, _read)
