"""A skops file: a zip archive with a JSON tree of objects, and a member for each array."""

import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from modelgate.core import bounded_json, limits
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Model
from modelgate.formats.common.pickles.machine import Global, PickledObject
from modelgate.formats.common.trees import booster
from modelgate.formats.common.trees.forest import Array
from modelgate.formats.sklearn import model
from modelgate.sources.archive import Archive
from modelgate.sources.files import File

_SCHEMA = "schema.json"
_NPY_START = 10


def read(file: File) -> Model:
    archive = Archive(file)
    content = archive.read(_SCHEMA, limits.ENSEMBLE_BYTES)
    try:
        # A forest takes about 50 objects for each tree.
        schema = bounded_json.loads(content, limits.JSON_VALUES, 10 * limits.JSON_VALUES)
    except ValueError as error:
        raise ReadError(file.path, f"damaged, or over modelgate's limit: in {_SCHEMA}, {error}") from error
    converter = _Converter(archive)
    with booster.expecting(file.path, "a skops file"):
        root = converter.convert(schema, 0)
    try:
        return model.from_objects(file, [root], sorted(converter.names))
    except NotAModelError:
        return Model(file.path, "opaque", {file.path: file.size}, (), seems="an object saved by skops")


class _Converter:
    """Turns the nodes of the schema into the stand-ins that a pickle gives."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.names: set[str] = set()
        self._arrays: dict[str, Array] = {}
        self._headers: dict[bytes, tuple[tuple[int, ...], bool, np.dtype[Any]]] = {}
        self._constants: dict[str, Any] = {}

    def convert(self, node: Mapping[str, Any], depth: int) -> Any:
        loader, content = node["__loader__"], node.get("content")
        if loader == "JsonNode":
            return self._constant(node["content"])
        limits.require_within(self._archive.file.path, "levels of nesting", depth, limits.NESTING_DEPTH)
        name = f"{node['__module__']}.{node['__class__']}"
        if loader == "NdArrayNode" and node["type"] == "numpy":
            return self._array(node["file"])
        if loader in ("ListNode", "TupleNode", "SetNode", "NdArrayNode"):
            return [self.convert(item, depth + 1) for item in node["content"]]
        if loader in ("BytesNode", "BytearrayNode"):
            return self._archive.read(node["file"], limits.ENSEMBLE_BYTES)
        if loader == "DictNode":
            mapping = PickledObject("builtins.dict")
            for key, item in node["content"].items():
                mapping.pairs += (key, self.convert(item, depth + 1))
            return mapping
        self.names.add(name)
        if not (isinstance(content, dict) and "__loader__" in content):
            return Global(name)
        found = PickledObject(name)
        found.state = self.convert(content, depth + 1)
        return found

    def _constant(self, text: str) -> Any:
        if text not in self._constants:
            self._constants[text] = bounded_json.loads(text, limits.JSON_CONTAINERS, limits.JSON_VALUES)
        return self._constants[text]

    def _array(self, name: str) -> Array:
        """Returns a member in NumPy's format. `np.load` would allocate whatever size the header states."""
        if name not in self._arrays:
            content = self._archive.read(name, limits.ENSEMBLE_BYTES)
            start = _NPY_START + int.from_bytes(content[_NPY_START - 2 : _NPY_START], "little")
            shape, is_fortran, dtype = self._header(content[:start])
            values = np.frombuffer(content, dtype, math.prod(shape), start)
            self._arrays[name] = values.reshape(shape, order="F" if is_fortran else "C")
        return self._arrays[name]

    def _header(self, content: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
        if content not in self._headers:
            np.lib.format.read_magic(stream := io.BytesIO(content))
            try:
                self._headers[content] = np.lib.format.read_array_header_1_0(stream)
            except Exception as error:
                # NumPy lets the errors of Python's tokenizer through.
                raise ValueError("an array's header does not parse") from error
        return self._headers[content]
