"""An ONNX node's attributes and notes, decoded on first use."""

from collections.abc import Mapping
from typing import Any

from modelgate.formats.common.parsing import text
from modelgate.formats.onnx.tensors import TensorReader

# Writers that follow proto3 leave a zero out, so then only the declared type says what is meant.
_ZERO_BY_TYPE = {1: 0.0, 2: 0, 3: "", 6: (), 7: (), 8: ()}


class NodeDetails:
    __slots__ = ("_attributes", "_bodies", "_function", "_node", "_tensors")

    def __init__(
        self, node: Any, tensors: TensorReader, bodies: Mapping[str, Any] | None = None, function: Any = None
    ) -> None:
        self._function = function
        self._node, self._tensors, self._bodies = node, tensors, bodies
        self._attributes: Mapping[str, Any] | None = None

    @property
    def attributes(self) -> Mapping[str, Any]:
        if self._attributes is None:
            # A called function has defaults for what its caller leaves out.
            stored = (*(self._function.attribute_proto if self._function else ()), *self._node.attribute)
            decoded = {attribute.name: self._decode(attribute) for attribute in stored}
            self._attributes = {**decoded, **(self._bodies or {})}
        return self._attributes

    @property
    def notes(self) -> Mapping[str, str]:
        notes = {text(entry.key): text(entry.value) for entry in self._node.metadata_props}
        return {"doc_string": text(self._node.doc_string), **notes} if self._node.doc_string else notes

    def stored(self) -> bytes:
        """Returns the attributes as they are encoded, without decoding them."""
        return b"".join(attribute.SerializeToString() for attribute in self._node.attribute)

    def _decode(self, attribute: Any) -> Any:
        if attribute.ref_attr_name:
            # Inside a function: the caller's attribute of that name.
            return f"@{attribute.ref_attr_name}"
        for field, value in attribute.ListFields():
            if field.name in ("f", "i"):
                return value
            if field.name in ("floats", "ints"):
                return tuple(value)
            if field.name in ("s", "strings"):
                return text(value) if field.name == "s" else tuple(map(text, value))
            if field.name == "t":
                return self._tensors.attribute(value, attribute.name)
        return _ZERO_BY_TYPE.get(attribute.type)
