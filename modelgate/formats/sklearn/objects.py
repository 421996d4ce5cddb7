"""Looks into the stand-ins for pickled objects: an estimator's attributes, and NumPy's arrays and scalars.

A skops file is turned into the same stand-ins. Any of them may be malformed, and is then taken for no array.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from modelgate.core import limits
from modelgate.formats.common.parsing import is_sizes
from modelgate.formats.common.pickles.joblib import ARRAY
from modelgate.formats.common.pickles.machine import Global, PickledObject
from modelgate.formats.common.trees.booster import spelled
from modelgate.formats.common.trees.forest import Array
from modelgate.sources.files import File

_ITEM_BYTES = 64
_PLAIN_DTYPE = r"[biuf][1248]|[US]\d{1,6}"


class Instance(NamedTuple):
    """An object that was saved with its attributes."""

    # Its class, with the module.
    name: str
    attributes: Mapping[str, Any]

    @property
    def kind(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def package(self) -> str:
        return self.name.partition(".")[0]

    def get(self, key: str) -> Any:
        return self.attributes.get(key)


class Objects:
    """The objects of one file. What is worked out about each is kept, since many may refer to one."""

    def __init__(self, file: File) -> None:
        self._path, self._spent, self._most = file.path, 0, 4 * limits.unpacked_archive(file.size)
        self._instances: dict[PickledObject, Instance] = {}
        self._dtypes: dict[PickledObject, np.dtype[Any] | None] = {}

    def spend(self, size: int) -> None:
        """Counts bytes that are about to be worked on, since a file can refer to one large object many times."""
        self._spent += size
        limits.require_within(self._path, "bytes, counting each use of a shared object", self._spent, self._most)

    def instance(self, value: Any) -> Instance | None:
        if not (isinstance(value, PickledObject) and isinstance(value.state, PickledObject)):
            return None
        if value not in self._instances:
            self._instances[value] = Instance(class_name(value), value.state.fields())
        return self._instances[value]

    def array(self, value: Any) -> Array | None:
        """Returns an array of numbers, of text or of records. A scalar of NumPy's is one without dimensions."""
        if isinstance(value, np.ndarray):
            self.spend(value.nbytes)
            return value
        stored = _stored_array(value)
        if stored is None:
            return None
        dtype, content = self._dtype(stored.dtype), bytes_of(stored.content)
        if dtype is None or content is None or not is_sizes(stored.shape):
            return None
        self.spend(len(content))
        if len(content) != math.prod(stored.shape) * dtype.itemsize:
            return None
        return np.frombuffer(content, dtype).reshape(stored.shape, order="F" if stored.is_fortran else "C")

    def items(self, value: Any) -> list[Any]:
        """Returns the items of a list, a tuple or an array of objects, and none of anything else."""
        found = self._items(value)
        self.spend(_ITEM_BYTES * len(found))
        return found

    def _items(self, value: Any) -> list[Any]:
        if isinstance(value, list | tuple):
            return list(value)
        stored = _stored_array(value)
        if stored and isinstance(stored.content, PickledObject):
            # joblib pickles an array of objects a second time.
            stored = _stored_array(stored.content)
        return stored.content if stored and isinstance(stored.content, list) else []

    def texts(self, value: Any) -> tuple[str, ...]:
        """Returns a row of names, classes or categories as text."""
        array = self.array(value)
        self.spend(0 if array is None else _ITEM_BYTES * array.size)
        return tuple(map(self._text, self.items(value) if array is None else array.reshape(-1).tolist()))

    def _text(self, value: Any) -> str:
        plain = self.scalar(value)
        return spelled(plain) if plain is not None or value is None else "?"

    def scalar(self, value: Any) -> Any:
        """Returns a number or a text, whether Python's or NumPy's, and None for anything else."""
        if isinstance(value, str | bytes | int | float):
            return value
        array = self.array(value)
        return array.item() if array is not None and array.ndim == 0 else None

    def count(self, value: Any) -> int | None:
        number = self.scalar(value)
        return number if type(number) is int and 0 <= number < 2**63 else None

    def _dtype(self, stored: Any) -> np.dtype[Any] | None:
        if not isinstance(stored, PickledObject):
            return None
        if stored not in self._dtypes:
            plain = _plain_dtype(stored)
            self._dtypes[stored] = _record_dtype(stored) if plain is None else plain
        return self._dtypes[stored]


def class_name(value: PickledObject) -> str:
    match value.name, value.arguments:
        # The oldest protocols make an object in this way.
        case "copyreg._reconstructor", (Global(name=name), *_):
            return name
        # cloudpickle stores a class of the running script with its code.
        case "", (PickledObject(arguments=(_, str(name), *_)), *_):
            return f"<stored>.{name}"
    return value.name


def bytes_of(value: Any) -> bytes | None:
    """Returns the content of `bytes` or a `bytearray`, in whichever way a protocol stores it."""
    if isinstance(value, PickledObject) and value.name == "builtins.bytearray" and value.arguments:
        value = value.arguments[0]
    if isinstance(value, PickledObject) and value.name == "_codecs.encode" and value.arguments:
        value = value.arguments[0]
    if isinstance(value, str):
        # Python 2 stored bytes as text, as protocol 2 still does.
        return value.encode("latin-1", "replace")
    return bytes(value) if isinstance(value, bytes | bytearray) else None


class _StoredArray(NamedTuple):
    dtype: Any
    shape: Any
    # Bytes, or a list of objects.
    content: Any
    is_fortran: bool = False


def _stored_array(value: Any) -> _StoredArray | None:
    if not isinstance(value, PickledObject):
        return None
    name, state, arguments = value.name, value.state, value.arguments
    if name.endswith(ARRAY) and value.items and isinstance(state, PickledObject):
        fields = state.fields()
        return _StoredArray(fields.get("dtype"), fields.get("shape"), value.items[0], fields.get("order") == "F")
    if name.endswith("multiarray._reconstruct") and isinstance(state, tuple) and len(state) == 5:
        return _StoredArray(state[2], state[1], state[4], state[3] is True)
    if name.endswith("numeric._frombuffer") and len(arguments) >= 4:
        return _StoredArray(arguments[1], arguments[2], arguments[0], arguments[3] == "F")
    if name.endswith("multiarray.scalar") and len(arguments) == 2:
        return _StoredArray(arguments[0], (), arguments[1])
    return None


def _plain_dtype(stored: Any) -> np.dtype[Any] | None:
    match stored:
        case PickledObject(arguments=(str(code), *_), state=(_, "<" | ">" | "|" | "=" as order, *_)):
            if re.fullmatch(_PLAIN_DTYPE, code) and code not in ("f1", "b2", "b4", "b8") and int(code[1:]):
                dtype: np.dtype[Any] = np.dtype(order + code)
                return dtype
    return None


def _record_dtype(stored: PickledObject) -> np.dtype[Any] | None:
    match stored.state:
        case (_, _, _, _, PickledObject() as fields, int(size), *_) if 0 < size < 2**10:
            layout = {}
            for name, field in fields.fields().items():
                match field:
                    case (kind, int(offset)) if (dtype := _plain_dtype(kind)) is not None:
                        if 0 <= offset <= size - dtype.itemsize:
                            layout[name] = dtype, offset
            formats, offsets = [dtype for dtype, _ in layout.values()], [offset for _, offset in layout.values()]
            record: Any = {"names": list(layout), "formats": formats, "offsets": offsets, "itemsize": size}
            whole: np.dtype[Any] = np.dtype(record)
            return whole
    return None
