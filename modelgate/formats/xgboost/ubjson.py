"""Universal Binary JSON, as far as XGBoost writes it. A list of numbers stays in place, as a `Packed`."""

import struct
from typing import Any, NamedTuple

from modelgate.core import limits
from modelgate.core.errors import ReadError

# By marker, the `struct` code of a number. All are big-endian.
_CODES = {ord(marker): code for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)}
_NUMBERS = {marker: struct.Struct(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_OBJECT, _OBJECT_END, _ARRAY, _ARRAY_END, _STRING, _CHARACTER, _TYPE, _COUNT, _INT64 = b"{}[]SC$#L"
_LENGTH = struct.Struct(">xQ")


class Packed(NamedTuple):
    # The `struct` code of its big-endian items.
    code: str
    content: memoryview


def loads(path: str, content: bytes) -> Any:
    """Returns a document's value. Raises ReadError."""
    try:
        value, end = _Parser(path, content).value(0, 0)
        if end > len(content):
            raise IndexError
    except (IndexError, struct.error, OverflowError) as error:
        raise ReadError(path, f"truncated or damaged: its UBJSON is not whole after {len(content):,} bytes") from error
    return value


class _Parser:
    """Each method takes the position of a value, and returns the value and the position after it."""

    def __init__(self, path: str, content: bytes) -> None:
        self._path, self._content, self._view = path, content, memoryview(content)
        self._values = 0

    def value(self, at: int, depth: int) -> tuple[Any, int]:
        marker = self._content[at]
        if marker == _STRING:
            return self._text(at + 1)
        if number := _NUMBERS.get(marker):
            return number.unpack_from(self._content, at + 1)[0], at + 1 + number.size
        if marker in (_OBJECT, _ARRAY):
            limits.require_within(self._path, "levels of nesting", depth, limits.NESTING_DEPTH)
            return (self._object if marker == _OBJECT else self._array)(at + 1, depth + 1)
        if marker == _CHARACTER:
            return chr(self._content[at + 1]), at + 2
        if marker not in _CONSTANTS:
            raise ReadError(self._path, f"damaged: no UBJSON value starts at byte {at:,}")
        return _CONSTANTS[marker], at + 1

    def _length(self, at: int) -> tuple[int, int]:
        if self._content[at] == _INT64:
            return _LENGTH.unpack_from(self._content, at)[0], at + _LENGTH.size
        length, end = self.value(at, 0) if self._content[at] in _NUMBERS else (None, at)
        if not isinstance(length, int) or length < 0:
            raise ReadError(self._path, f"damaged: no length stands at byte {at:,}")
        return length, end

    def _text(self, at: int) -> tuple[str, int]:
        length, start = self._length(at)
        return self._content[start : start + length].decode("utf-8", "replace"), start + length

    def _object(self, at: int, depth: int) -> tuple[dict[str, Any], int]:
        content, found = self._content, {}
        while content[at] != _OBJECT_END:
            key, at = self._text(at)
            # Nearly every value of a tree is a list of numbers.
            if content[at] == _ARRAY and content[at + 1] == _TYPE:
                found[key], at = self._packed(at + 1)
            else:
                found[key], at = self.value(at, depth)
        self._count(len(found) + 1)
        return found, at + 1

    def _array(self, at: int, depth: int) -> tuple[Packed | list[Any], int]:
        content, count, items = self._content, None, list[Any]()
        if content[at] == _TYPE:
            return self._packed(at)
        if content[at] == _COUNT:
            count, at = self._length(at + 1)
        while (content[at] != _ARRAY_END) if count is None else (len(items) < count):
            item, at = self.value(at, depth)
            items.append(item)
            self._count(1)
        return items, at + (count is None)

    def _packed(self, at: int) -> tuple[Packed, int]:
        marker = self._content[at + 1]
        if marker not in _NUMBERS or self._content[at + 2] != _COUNT:
            raise ReadError(self._path, f"damaged: no list of numbers starts at byte {at:,}")
        count, start = self._length(at + 3)
        end = start + count * _NUMBERS[marker].size
        return Packed(_CODES[marker], self._view[start:end]), end

    def _count(self, values: int) -> None:
        self._values += values
        limits.require_within(self._path, "values", self._values, limits.JSON_VALUES)
