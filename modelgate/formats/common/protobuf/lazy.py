"""A protobuf message that is read by field number, in place, for schemas that are too wide to restate."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cached_property

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.formats.common.parsing import text
from modelgate.formats.common.protobuf import wire
from modelgate.sources.files import File
from modelgate.sources.pages import Pages

# Of one list of settings, and of one name.
_MOST_BYTES = 2**20


class _Source(Pages):
    fields_seen = 0


class Message:
    """A protobuf message that is read in place, by field number. An absent field reads as zero, or as empty."""

    def __init__(self, source: _Source, start: int, end: int, depth: int) -> None:
        limits.require_within(source.file.path, "levels of nesting", depth, limits.NESTING_DEPTH)
        self._source, self.file, self.start, self.end, self._depth = source, source.file, start, end, depth

    @classmethod
    def of(cls, file: File) -> Message:
        return cls(_Source(file), 0, file.size, 0)

    @cached_property
    def fields(self) -> dict[int, list[wire.Field]]:
        found: dict[int, list[wire.Field]] = {}
        source, at, path = self._source, self.start, self.file.path
        while at < self.end:
            try:
                number, kind, value, start, end = wire.field_at(source.read(at, min(20, self.end - at)), 0)
            except ValueError as error:
                raise ReadError(path, f"truncated or damaged at byte {at:,}: {error}") from error
            found.setdefault(number, []).append(wire.Field(number, kind, value, at + start, at + end))
            at += end
            source.fields_seen += 1
            limits.require_within(path, "fields", source.fields_seen, limits.PROTOBUF_FIELDS)
        if at > self.end:
            self.file.require(0, at, "its content")
            raise ReadError(path, f"damaged: a field runs past the end of its message at byte {self.end:,}")
        return found

    def spans(self, number: int) -> Sequence[tuple[int, int]]:
        """Returns the offset and the length of each occurrence of a protobuf field that is not a varint."""
        found = self.fields.get(number, ())
        return [(field.start, field.end - field.start) for field in found if field.wire_type != wire.VARINT]

    def every(self, number: int) -> list[Message]:
        return [Message(self._source, start, start + size, self._depth + 1) for start, size in self.spans(number)]

    def at(self, *numbers: int) -> Message:
        """Returns the nested protobuf message at this path of field numbers, which is empty if it is absent."""
        found = self
        for number in numbers:
            found = (found.every(number) or [Message(self._source, 0, 0, 0)])[-1]
        return found

    def texts(self, number: int) -> list[str]:
        return [text(self._content(*span)) for span in self.spans(number)]

    def text(self, number: int) -> str:
        return (self.texts(number) or [""])[-1]

    def numbers(self, number: int) -> tuple[int, ...]:
        found: list[int] = []
        for field in self.fields.get(number, ()):
            if field.wire_type == wire.VARINT:
                found.append(field.value)
                continue
            packed, at = self._content(field.start, field.end - field.start), 0
            while at < len(packed):
                try:
                    value, at = wire.varint(packed, at)
                except ValueError as error:
                    raise ReadError(self.file.path, f"damaged at byte {field.start + at:,}: {error}") from error
                found.append(value)
        return tuple((value + 2**63) % 2**64 - 2**63 for value in found)

    def number(self, number: int) -> int:
        return (self.numbers(number) or (0,))[-1]

    def floats(self, number: int) -> tuple[float, ...]:
        packed = b"".join(self._content(*span) for span in self.spans(number))
        return struct.unpack_from(f"<{len(packed) // 4}f", packed)

    def _content(self, start: int, size: int) -> bytes:
        limits.require_within(self.file.path, "bytes for a name or a setting", size, _MOST_BYTES)
        return self._source.read(start, size) if size else b""
