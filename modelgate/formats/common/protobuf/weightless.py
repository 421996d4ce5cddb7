"""Parsing a protobuf file without its tensors' payloads.

Only large fields are walked. Each large payload is swapped for a note of where it lies, and the small remainder goes
to protobuf's C parser.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.formats.common.parsing import bytes_in_file, bytes_in_memory, in_pieces
from modelgate.formats.common.protobuf import wire
from modelgate.formats.common.protobuf.schema import message_class
from modelgate.sources.files import File
from modelgate.sources.pages import Pages

# Smaller fields stay inline: shape inference needs the small tensors, and a walk costs more than it saves.
_INLINE_BYTES = 1024
_COPIED_BYTES = 128
_WINDOW = 4096
_MOST_MESSAGES = limits.OPERATORS + limits.TENSORS
# Once parsed, even an empty message takes the memory of this many short strings.
_MESSAGE_COST = 16
# A tensor message of ours has this field, which no framework writes: the offsets of its skipped payloads.
_SKIPPED = "skipped"
_FIXED_WIDTH = {1: "d", 2: "f"}  # By descriptor type; these are stored as little-endian arrays.
_UNSIGNED = {1: "B", 2: "H", 4: "I", 8: "Q"}
_NOT_PAYLOADS = ("name", "doc_string", "string_val", "dims")


def _tags(wire_type: int) -> bytes:
    """Returns a pattern for the one-byte tags of a wire type."""
    return b"[%b]" % re.escape(bytes(range(8 | wire_type, 0x80, 8)))


_NUMBERS = re.compile(
    rb"(?:%b[\x80-\xff]{0,9}[\0-\x7f]|%b.{4})+" % (_tags(wire.VARINT), _tags(wire.FIXED32)), re.DOTALL
)


@cache
def _costs_by_tag(descriptor: Any) -> list[int]:
    """Returns a table of the memory that a parsed protobuf field takes, by the first byte of its tag."""
    if _SKIPPED in descriptor.fields_by_name:
        return [0] * 256
    messages = [field.number for field in descriptor.fields if field.message_type]
    tags = {wire.encode_field(number, b"")[0] for number in messages}
    return [_MESSAGE_COST if tag in tags else 1 for tag in range(256)]


class _Span(NamedTuple):
    field: str
    offset: int
    length: int


class Payload(NamedTuple):
    # Unknown for varints left in the file.
    size: int | None
    read: Callable[[int], Iterator[bytes]]


class _Inline:
    """Reads a field of bytes. A closure would take five times the memory, for each of a graph's small tensors."""

    __slots__ = ("_field", "_tensor")

    def __init__(self, tensor: Any, field: str) -> None:
        self._tensor, self._field = tensor, field

    def __call__(self, chunk_size: int) -> Iterator[bytes]:
        return in_pieces(getattr(self._tensor, self._field), chunk_size)


class _Copy(bytes):
    """A copy of a few bytes, which takes less memory than keeping the message that holds them."""

    __slots__ = ()
    __call__ = in_pieces


class Weightless:
    def __init__(self, file: File) -> None:
        self.file = file
        self._pages = Pages(file)
        self._spans: dict[int, _Span] = {}
        self._kept = self._cost = 0

    @classmethod
    def parse(cls, file: File, message_type: Any) -> tuple[Any, Weightless]:
        self = cls(file)
        try:
            structure = self._strip(0, file.size, message_type.DESCRIPTOR, 0)
            self._pages.forget()
            return message_type.FromString(structure), self
        except DecodeError as error:
            cause = "damaged, or nested too deeply: its protobuf encoding does not parse"
            raise ReadError(file.path, cause) from error

    def _keep(self, start: int, end: int) -> bytes:
        self._kept += end - start
        limits.require_within(self.file.path, "bytes besides its weights", self._kept, limits.STRUCTURE_BYTES)
        return self._pages.read(start, end - start) if end > start else b""

    def _strip(self, start: int, end: int, descriptor: Any, depth: int) -> bytes:
        limits.require_within(self.file.path, "levels of nesting", depth, limits.NESTING_DEPTH)
        skipped = descriptor.fields_by_name.get(_SKIPPED)
        parts, kept_from = [], start
        for position, field in self._large_fields(start, end, descriptor):
            known = descriptor.fields_by_number.get(field.number)
            if known and known.message_type:
                content = self._strip(field.start, field.end, known.message_type, depth + 1)
                replacement = wire.encode_field(field.number, content)
            elif known and skipped and known.name not in _NOT_PAYLOADS:
                self._spans[field.start] = _Span(known.name, field.start, field.value)
                replacement = wire.encode_field(skipped.number, wire.encode_varint(field.start))
            else:
                continue
            parts += [self._keep(kept_from, position), replacement]
            kept_from = field.end
        return b"".join([*parts, self._keep(kept_from, end)])

    def _large_fields(self, position: int, end: int, descriptor: Any) -> Iterator[tuple[int, wire.Field]]:
        """Yields the large fields of a message, and counts the memory that the others will take once parsed."""
        costs = _costs_by_tag(descriptor)
        while position < end:
            base = position
            window = self._pages.read(base, min(_WINDOW - base % _WINDOW + 20, end - base))
            at, safe = 0, len(window) - (20 if base + len(window) < end else 0)
            last, cost = len(window) - 1, 0
            while at < safe:
                cost += costs[window[at]]
                # A graph is mostly short nodes, so a one-byte tag and length are worth their own path.
                if window[at] & 0x87 == wire.LENGTH and at < last and (length := window[at + 1]) < 0x80:
                    at += 2 + length
                    continue
                # A tree ensemble lists millions of numbers, each with a tag of its own.
                if numbers := _NUMBERS.match(window, at):
                    at = numbers.end()
                    continue
                try:
                    field = wire.field_at(window, at)
                except ValueError as error:
                    raise ReadError(self.file.path, f"truncated or damaged at byte {base + at:,}: {error}") from error
                if field.wire_type == wire.LENGTH and field.value >= _INLINE_BYTES and base + field.end <= end:
                    yield base + at, field._replace(start=base + field.start, end=base + field.end)
                at = field.end
            position = base + at
            self._cost += cost
            limits.require_within(self.file.path, "operators and tensors", self._cost // _MESSAGE_COST, _MOST_MESSAGES)
        if position > end:
            self.file.require(0, position, "its content")
            raise ReadError(self.file.path, f"damaged: a field runs past the end of its message at byte {end:,}")

    def payload(self, tensor: Any, field: str, item_size: int) -> Payload | None:
        """Returns a field of a tensor message as packed little-endian items, or None if it is empty."""
        skipped = tensor.skipped if self._spans else ()
        spans = skipped and [span for at in skipped if (span := self._spans.get(at)) and span.field == field]
        inline = getattr(tensor, field)
        if not spans and not inline:
            return None
        if type(inline) is bytes:
            varints, here = (
                False,
                Payload(len(inline), _Copy(inline) if len(inline) <= _COPIED_BYTES else _Inline(tensor, field)),
            )
        else:
            float_code = _FIXED_WIDTH.get(tensor.DESCRIPTOR.fields_by_name[field].type)
            varints, here = not float_code, _numbers(inline, float_code, item_size)
        if not spans:
            return here
        parts = [self._varints(span, item_size) if varints else self._raw(span) for span in spans]
        if len(parts) == 1 and not inline:
            return parts[0]
        parts.append(here)
        size = None if varints else sum(part.size or 0 for part in parts)
        return Payload(size, lambda chunk_size: (chunk for part in parts for chunk in part.read(chunk_size)))

    def _raw(self, span: _Span) -> Payload:
        return Payload(span.length, bytes_in_file(self.file, span.offset, span.length, span.field))

    def _varints(self, span: _Span, item_size: int) -> Payload:
        def read(chunk_size: int) -> Iterator[bytes]:
            pending = b""
            for chunk in self.file.chunks(span.offset, span.length, max(chunk_size // 8, 16)):
                pending += chunk
                whole = pending.rstrip(bytes(range(0x80, 0x100)))
                pending = pending[len(whole) :][:16]
                try:
                    numbers = (
                        message_class("common/protobuf/varints", "Varints")
                        .FromString(wire.encode_field(1, whole))
                        .values
                    )
                except DecodeError as error:
                    raise ReadError(self.file.path, f"damaged: the numbers at byte {span.offset:,}") from error
                yield _pack(numbers, None, item_size)

        return Payload(None, read)


def _numbers(numbers: Any, float_code: str | None, item_size: int) -> Payload:
    width = {"f": 4, "d": 8, None: item_size}[float_code]
    return Payload(len(numbers) * width, bytes_in_memory(lambda: _pack(numbers, float_code, item_size)))


def _pack(numbers: Any, float_code: str | None, item_size: int) -> bytes:
    if float_code:
        return struct.pack(f"<{len(numbers)}{float_code}", *numbers)
    # The low bytes are the element, whether it is signed, unsigned or a bit pattern.
    mask = (1 << 8 * item_size) - 1
    return struct.pack(f"<{len(numbers)}{_UNSIGNED[item_size]}", *[number & mask for number in numbers])
