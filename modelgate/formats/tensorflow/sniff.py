"""This module tells TensorFlow's files from each other, and from other files that are called `.pb` or `.pbtxt`."""

import re

from modelgate.formats.common.protobuf import wire
from modelgate.formats.common.protobuf.peek import Peek
from modelgate.sources import line_endings
from modelgate.sources.files import File

TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
_OP_NAME = rb"[A-Za-z_][\w>.\-]*"
_NODE_NAME = rb"[^\x00-\x1f]+"
_FIRST_KEY = rb"(?:\xef\xbb\xbf)?(?:\s|#[^\n]*\n)*(\w+)\s*[:{<]"
_TEXT_MESSAGES = {
    b"node": "GraphDef",
    b"library": "GraphDef",
    b"versions": "GraphDef",
    b"meta_info_def": "MetaGraphDef",
    b"graph_def": "MetaGraphDef",
    b"saved_model_schema_version": "SavedModel",
    b"meta_graphs": "SavedModel",
}


def is_index(file: File, head: bytes) -> bool:
    if file.size >= 48 and file.tail(8) == TABLE_MAGIC:
        return True
    # Even a truncated index starts with the header entry, whose key is empty.
    return file.path.endswith(".index") and head[:2] == b"\0\0" and head[3:4] == b"\x08" and head[5:6] == b"\x1a"


def is_text_proto(head: bytes) -> bool:
    return re.match(_FIRST_KEY, head) is not None and line_endings.is_text(head)


def message_name(file: File, head: bytes) -> str | None:
    if is_text_proto(head):
        first = re.match(_FIRST_KEY, head)
        # MediaPipe graphs have nodes too, but no `op`.
        has_nodes = first and (first[1] != b"node" or re.search(rb"\bop\s*:", head))
        return _TEXT_MESSAGES.get(first[1]) if first and has_nodes else None
    message = Peek.of(file)
    if _is_graph(message):
        return "GraphDef"
    if _is_meta_graph(message):
        return "MetaGraphDef"
    return "SavedModel" if _is_meta_graph(message.at(2)) else None


def _is_graph(message: Peek) -> bool:
    # A writer may put the function library first, and a cut may leave no more than that.
    node = message.at(1) if message.at(1).fields else message.at(2, 1, 3)
    name, op = node.at(1).text, node.at(2).text
    # A descriptor set has the same layout, with a file and its package for a name and an operator.
    if name.endswith(b".proto") or any(field.wire_type != wire.LENGTH for field in node.fields):
        return False
    return bool(re.fullmatch(_NODE_NAME, name) and re.fullmatch(_OP_NAME, op)) and not _has_other_nodes(message)


def _has_other_nodes(message: Peek) -> bool:
    """True if a protobuf's nodes look like TensorFlow's but are another format's, as some converters write."""
    nodes = message.every(1)
    if not message.is_whole or not all(node.is_whole for node in nodes):
        return False
    if any(re.fullmatch(_OP_NAME, attribute.at(1).text) for node in nodes for attribute in node.every(5)):
        return False
    # In TensorFlow these are text: the inputs and the device.
    texts = (peek for node in nodes for number in (3, 4) for peek in node.every(number))
    return any(peek.text and not re.fullmatch(_NODE_NAME, peek.text) for peek in texts) or any(
        node.every(5) for node in nodes
    )


def _is_meta_graph(message: Peek) -> bool:
    first_listed_op = message.at(1, 2, 1, 1).text
    return _is_graph(message.at(2)) or bool(re.fullmatch(rb"[A-Z_]\w*", first_listed_op))
