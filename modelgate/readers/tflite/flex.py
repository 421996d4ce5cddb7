"""The options of Flex and custom operators, which are FlexBuffers.

Damaged options read as none: the runtime too finds that out only when it prepares the operator.
"""

from __future__ import annotations

from typing import Any

_MAP, _UNTYPED_VECTOR, _INTEGERS = 9, 10, (1, 2)


class _Root:
    """The map or vector at the root."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.kind, self.width = data[-2] >> 2, 1 << (data[-2] & 3)
        self.start = self.follow(len(data) - 2 - data[-1], data[-1])
        self.length = min(self.number(self.start - self.width, self.width), len(data) // self.width)

    def number(self, at: int, width: int) -> int:
        return int.from_bytes(self._data[at : at + width], "little")

    def follow(self, at: int, width: int) -> int:
        return at - self.number(at, width)

    def packed_type(self, index: int) -> int:
        return self.number(self.start + self.length * self.width + index, 1)


def node_attributes(options: bytes) -> dict[str, Any]:
    """A Flex operator's options are two strings: its type, and a TensorFlow node."""
    from google.protobuf.message import DecodeError

    from modelgate.readers.protobuf.schema import message_class
    from modelgate.readers.tensorflow import facts, protos

    if len(options) < 3:
        return {}
    root = _Root(options)
    start = root.follow(root.start + root.width, root.width)
    width = 1 << (root.packed_type(1) & 3) if root.kind == _UNTYPED_VECTOR else root.width
    try:
        node = message_class("tensorflow", "NodeDef").FromString(options[start:][: root.number(start - width, width)])
    except DecodeError:
        return {}
    stored = {name: protos.attribute(None, value, node.name) for name, value in sorted(node.attr.items())}
    return {**facts.defaults(node.op), **stored}


def counts(options: bytes) -> dict[str, Any]:
    """The whole numbers in a map of options, read as unsigned."""
    if len(options) < 3 or (root := _Root(options)).kind != _MAP:
        return {}
    keys, key_width = root.follow(root.start - 3 * root.width, root.width), root.number(root.start - 2 * root.width, 1)
    found = {}
    for index in range(root.length):
        if root.packed_type(index) >> 2 in _INTEGERS:
            at = root.follow(keys + index * key_width, key_width)
            name = options[at : at + 64].partition(b"\0")[0].decode(errors="replace")
            found[name] = root.number(root.start + index * root.width, root.width)
    return found
