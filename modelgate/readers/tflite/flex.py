"""The attributes of a Flex operator. Its options are a FlexBuffer of two strings: the type, and a TensorFlow node."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError

from modelgate.readers.protobuf.schema import message_class
from modelgate.readers.tensorflow import facts, protos

_UNTYPED_VECTOR = 10


def attributes(options: bytes) -> dict[str, Any]:
    """Empty if the options are damaged, which the runtime too finds only when it prepares the operator."""

    def number(end: int, width: int) -> int:
        return int.from_bytes(options[end - width : end], "little")

    if len(options) < 3:
        return {}
    root_width, width = options[-1], 1 << (options[-2] & 3)
    root = len(options) - 2 - root_width
    vector = root - number(root + root_width, root_width)
    start = vector + width - number(vector + 2 * width, width)
    # A typed vector's strings have lengths of its own width; in an untyped one, a byte after the items says.
    described = options[vector + 2 * width + 1 : vector + 2 * width + 2] if options[-2] >> 2 == _UNTYPED_VECTOR else b""
    length = number(start, 1 << (described[0] & 3) if described else width)
    try:
        node = message_class("tensorflow", "NodeDef").FromString(options[start : start + length])
    except DecodeError:
        return {}
    stored = {name: protos.attribute(None, value, node.name) for name, value in sorted(node.attr.items())}
    return {**facts.defaults(node.op), **stored}
