"""The keys and the tensor table at the start of a GGUF file."""

import struct
from typing import Any, NamedTuple

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.formats.common.parsing import text
from modelgate.sources.files import File

_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_WINDOW = 2**18


class TensorInfo(NamedTuple):
    name: str
    # Fastest-changing first, the reverse of row-major.
    sizes: tuple[int, ...]
    type: int
    offset: int


class Array(NamedTuple):
    """An array in a GGUF header, which stays in the file until it is used."""

    start: int
    end: int
    length: int


class Header(NamedTuple):
    version: int
    big_endian: bool
    keys: dict[str, str | int | float]
    arrays: dict[str, Array]
    entries: list[TensorInfo]
    end: int


def read_header(file: File) -> Header:
    start = file.read(0, 8, "the header")
    if start[:4] != b"GGUF":
        raise ReadError(file.path, f"damaged: it starts with {start.hex(' ')}, not with GGUF")
    # The magic is the same in both byte orders.
    big_endian = start[4:6] == b"\0\0"
    cursor = _Cursor(file, ">" if big_endian else "<")
    _, version, tensor_count, key_count = cursor.take("IIQQ")
    if version not in (2, 3):
        raise ReadError(file.path, f"it declares GGUF version {version:,}; modelgate reads versions 2 and 3")
    limits.require_within(file.path, "tensors", tensor_count, limits.TENSORS)
    limits.require_within(file.path, "keys", key_count, limits.TENSORS)
    keys: dict[str, Any] = {}
    for _ in range(key_count):
        key = cursor.string()
        if not key or key in keys:
            raise ReadError(file.path, f"damaged: an empty or repeated key {key!r} ends at byte {cursor.position:,}")
        keys[key] = cursor.value()
    entries = [cursor.entry() for _ in range(tensor_count)]
    scalars = {key: value for key, value in keys.items() if not isinstance(value, Array)}
    arrays = {key: value for key, value in keys.items() if isinstance(value, Array)}
    return Header(version, big_endian, scalars, arrays, entries, cursor.position)


def items(file: File, header: Header, key: str) -> list[Any]:
    """Returns an array's texts or numbers; nothing if there is none, or if it holds further arrays."""
    if key not in header.arrays:
        return []
    cursor = _Cursor(file, ">" if header.big_endian else "<")
    cursor.position = header.arrays[key].start
    kind, count = cursor.take("IQ")
    limits.require_within(file.path, f"items in {key}", count, limits.COMPANION_VALUES)
    if kind == _STRING:
        return _strings(file, header, header.arrays[key])
    return list(cursor.take(f"{count}{_NUMBERS[kind]}")) if kind in _NUMBERS else []


def _strings(file: File, header: Header, array: Array) -> list[str]:
    """Decodes an array of strings from one read. Their lengths were checked when the header was read."""
    stored = file.read(array.start, array.end - array.start, "the header")
    length_at = struct.Struct(">Q" if header.big_endian else "<Q").unpack_from
    # The array's type and length come first.
    found, end = [], 12
    for _ in range(array.length):
        start = end + 8
        end = start + length_at(stored, end)[0]
        found.append(text(stored[start:end]))
    return found


class _Cursor:
    def __init__(self, file: File, order: str) -> None:
        self.position = 0
        self._file, self._order = file, order
        self._window, self._start = b"", 0
        self._texts = 0

    def take(self, codes: str) -> tuple[Any, ...]:
        layout = self._order + codes
        return struct.unpack(layout, self._bytes(struct.calcsize(layout)))

    def string(self) -> str:
        return text(self._bytes(self.take("Q")[0]))

    def value(self) -> Any:
        (kind,) = self.take("I")
        if kind == _ARRAY:
            start, (_, length) = self.position, self.take("IQ")
            self.position = start
            self._skip_array()
            return Array(start, self.position, length)
        return self.string() if kind == _STRING else self.take(self._code(kind))[0]

    def entry(self) -> TensorInfo:
        name, (rank,) = self.string(), self.take("I")
        if not name:
            raise ReadError(self._file.path, f"damaged: the tensor before byte {self.position:,} has no name")
        limits.require_within(self._file.path, f"dimensions for {name}", rank, limits.RANK)
        *sizes, kind, offset = self.take(f"{rank}QIQ")
        return TensorInfo(name, tuple(sizes), kind, offset)

    def _skip_array(self) -> None:
        # Nested arrays follow each other, so a count of those still to come stands in for a stack.
        pending = total = 1
        while pending:
            pending -= 1
            kind, count = self.take("IQ")
            if kind == _ARRAY:
                pending, total = pending + count, total + count
                limits.require_within(self._file.path, "nested arrays", total, limits.TENSORS)
            elif kind == _STRING:
                self._skip_strings(count)
            else:
                self._skip(count * struct.calcsize(self._order + self._code(kind)))

    def _skip_strings(self, count: int) -> None:
        """Skips strings by their lengths and decodes none, since a tokenizer has hundreds of thousands."""
        self._require(8 * count)
        self._texts += count
        limits.require_within(self._file.path, "texts", self._texts, limits.COMPANION_VALUES)
        length_at = struct.Struct(self._order + "Q").unpack_from
        while count:
            self._load(8)
            window, at = self._window, self.position - self._start
            last = len(window) - 8
            while count and at <= last:
                at += 8 + length_at(window, at)[0]
                count -= 1
            self._skip(self._start + at - self.position)

    def _code(self, kind: int) -> str:
        if kind not in _NUMBERS:
            raise ReadError(self._file.path, f"damaged: the unknown value type {kind:,} is near byte {self.position:,}")
        return _NUMBERS[kind]

    def _bytes(self, length: int) -> bytes:
        self._load(length)
        at = self.position - self._start
        self.position += length
        return self._window[at : at + length]

    def _load(self, length: int) -> None:
        if self.position + length > self._start + len(self._window):
            self._require(length)
            wanted = max(length, min(_WINDOW, self._file.size - self.position))
            self._window, self._start = self._file.read(self.position, wanted), self.position

    def _skip(self, length: int) -> None:
        self._require(length)
        self.position += length

    def _require(self, length: int) -> None:
        self._file.require(self.position, length, "the header")
        limits.require_within(self._file.path, "bytes of header", self.position + length, limits.STRUCTURE_BYTES)
