"""FlatBuffers tables, read by position with every offset checked.

The `flatbuffers` package needs the whole file in memory, checks no bounds and imports NumPy.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, overload

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.formats.common.parsing import text
from modelgate.sources.files import File
from modelgate.sources.pages import Pages

_FORMATS = {code: struct.Struct("<" + code) for code in "?bBhHiIqQfd"}


def slots(fields: str) -> SimpleNamespace:
    """Returns each field's slot by its name. `_` is a field that is not read."""
    return SimpleNamespace(**{name: slot for slot, name in enumerate(fields.split()) if name != "_"})


class FlatBuffer:
    def __init__(self, file: File) -> None:
        self.file = file
        self.read = Pages(file).read
        self._layouts: dict[int, tuple[int, ...]] = {}
        # The end of the last list that was looked at, which is near its own.
        self.reach = 0
        # Tables can share their parts, so a small file could otherwise describe an endless model.
        self._budget = 16 * min(file.size, limits.STRUCTURE_BYTES // 16) + 2**20

    def root(self, start: int = 0) -> Table:
        return Table(self, start + self.scalar(start, "I"))

    def scalar(self, offset: int, code: str) -> Any:
        layout = _FORMATS[code]
        return layout.unpack(self.read(offset, layout.size))[0]

    def scalars(self, offset: int, count: int, code: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{count}{code}", self.read(offset, count * _FORMATS[code].size, "a list"))

    def layout(self, offset: int) -> tuple[int, ...]:
        """Returns the offsets of a table's fields, by slot."""
        if offset not in self._layouts:
            size = self.scalar(offset, "H")
            self.spend(size)
            self._layouts[offset] = self.scalars(offset + 4, max(size // 2 - 2, 0), "H")
        return self._layouts[offset]

    def string(self, start: int) -> str:
        """Returns the string at an offset. It must end in a zero, as runtimes require, which shows a cut file."""
        self.file.require(start + 4, (length := self.scalar(start, "I")) + 1, "a text")
        self.spend(length)
        self.reach = max(self.reach, start + 4 + length)
        return text(self.read(start + 4, length)) if length else ""

    def spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise ReadError(self.file.path, "damaged: its tables describe far more than the file can hold")


class Scalars(Sequence[Any]):
    """A vector of numbers that stays in the file until it is used."""

    def __init__(self, buffer: FlatBuffer, offset: int, count: int, code: str) -> None:
        self._buffer, self._offset, self._count, self._code = buffer, offset, count, code

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        return iter(self._buffer.scalars(self._offset, self._count, self._code))

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        return self._buffer.scalar(self._offset + range(self._count)[index] * _FORMATS[self._code].size, self._code)


class Table:
    """One FlatBuffers table. Its fields are read by slot, and scalar types are given by their `struct` code."""

    __slots__ = ("_buffer", "_fields", "_offset")

    def __init__(self, buffer: FlatBuffer, offset: int) -> None:
        self._buffer, self._offset = buffer, offset
        self._fields = buffer.layout(offset - buffer.scalar(offset, "i"))

    def _place(self, slot: int) -> int:
        return self._offset + self._fields[slot] if slot < len(self._fields) and self._fields[slot] else 0

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        place = self._place(slot)
        return self._buffer.scalar(place, code) if place else default

    def table(self, slot: int) -> Table | None:
        place = self._place(slot)
        return Table(self._buffer, place + self._buffer.scalar(place, "I")) if place else None

    def span(self, slot: int, item_size: int = 1) -> tuple[int, int]:
        """Returns the offset and the number of a vector's items, without reading them."""
        place = self._place(slot)
        if not place:
            return 0, 0
        start = place + self._buffer.scalar(place, "I")
        count = self._buffer.scalar(start, "I")
        self._buffer.file.require(start + 4, count * item_size, "a list")
        self._buffer.reach = max(self._buffer.reach, start + 4 + count * item_size)
        return start + 4, count

    def scalars(self, slot: int, code: str) -> tuple[Any, ...]:
        offset, count = self.span(slot, _FORMATS[code].size)
        self._buffer.spend(count * _FORMATS[code].size)
        return self._buffer.scalars(offset, count, code) if count else ()

    def lazy_scalars(self, slot: int, code: str) -> Sequence[Any]:
        return Scalars(self._buffer, *self.span(slot, _FORMATS[code].size), code)

    def string(self, slot: int) -> str:
        place = self._place(slot)
        return self._buffer.string(place + self._buffer.scalar(place, "I")) if place else ""

    def required(self, slot: int, what: str) -> Table:
        if (table := self.table(slot)) is None:
            raise ReadError(self._buffer.file.path, f"damaged: {what} is missing")
        return table

    def strings(self, slot: int) -> list[str]:
        return list(map(self._buffer.string, self._targets(slot)))

    def tables(self, slot: int) -> list[Table]:
        return [Table(self._buffer, start) for start in self._targets(slot)]

    def _targets(self, slot: int) -> list[int]:
        offset, count = self.span(slot, 4)
        limits.require_within(self._buffer.file.path, "items in one list", count, limits.TENSORS)
        self._buffer.spend(count * 64)
        jumps = self._buffer.scalars(offset, count, "I") if count else ()
        return [offset + 4 * index + jump for index, jump in enumerate(jumps)]
