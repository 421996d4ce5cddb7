"""The options of Flex and custom operators, which are FlexBuffers. Import this lazily: `flatbuffers` loads NumPy.

Damaged options read as none: the runtime too finds that out only when it prepares the operator.
"""

import struct
from typing import Any

from flatbuffers import flexbuffers
from google.protobuf.message import DecodeError

from modelgate.formats.common.protobuf.schema import message_class
from modelgate.formats.tensorflow import facts, protos

# The package checks no bounds, so damage shows as any of these.
_DAMAGE = (LookupError, ValueError, TypeError, OverflowError, AssertionError, struct.error, DecodeError)
_MOST_OPTIONS = 256


def node_attributes(options: bytes) -> dict[str, Any]:
    """Returns the attributes of a Flex operator, whose options are two strings: its type and a TensorFlow node."""
    try:
        root = flexbuffers.GetRoot(options)
        if root.IsTypedVector:
            # The package reads the strings of a typed vector as keys, which end at their first zero.
            width, strings = (
                root.AsTypedVector.ByteWidth,
                flexbuffers.Buf(options, -2).Indirect(-options[-1], options[-1]),
            )
            encoded = flexbuffers.String(strings.Indirect(width, width), width).Bytes
        else:
            encoded = root.AsVector[1].AsStringBytes
        node = message_class("tensorflow/tensorflow", "NodeDef").FromString(bytes(encoded))
    except _DAMAGE:
        return {}
    stored = {name: protos.attribute(None, value, node.name) for name, value in sorted(node.attr.items())}
    return {**facts.defaults(node.op), **stored}


def counts(options: bytes) -> dict[str, Any]:
    """Returns the whole numbers in a map of options."""
    try:
        entries = flexbuffers.GetRoot(options).AsMap
        pairs = ((entries.Keys[at], entries.Values[at]) for at in range(min(len(entries), _MOST_OPTIONS)))
        return {key.AsKey: value.AsInt for key, value in pairs if value.IsInt}
    except _DAMAGE:
        return {}
