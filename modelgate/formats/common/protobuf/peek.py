"""A look at the start of a protobuf message, to tell what it is. It never raises, whatever the bytes are."""

from __future__ import annotations

from functools import cached_property

from modelgate.formats.common.protobuf import wire
from modelgate.sources.files import File
from modelgate.sources.pages import Pages

_FIELDS_SEEN = 16
_TEXT_SEEN = 512


class Peek:
    def __init__(self, pages: Pages, start: int, end: int) -> None:
        self._pages, self._start, self._end = pages, start, min(end, pages.file.size)

    @classmethod
    def of(cls, file: File) -> Peek:
        return cls(Pages(file), 0, file.size)

    @cached_property
    def fields(self) -> list[wire.Field]:
        """The message's first few fields, up to anything that is not a field. The last may be cut short."""
        found: list[wire.Field] = []
        position = self._start
        while position < self._end and len(found) < _FIELDS_SEEN:
            try:
                field = wire.field_at(self._pages.read(position, min(20, self._end - position)), 0)
            except ValueError:
                break
            found.append(field._replace(start=position + field.start, end=position + field.end))
            position += field.end
        return found

    @property
    def is_whole(self) -> bool:
        """Whether the message is well formed, as far as its start shows."""
        reached = self.fields[-1].end if self.fields else -1
        return reached == self._end or (reached < self._end and len(self.fields) == _FIELDS_SEEN)

    def every(self, number: int) -> list[Peek]:
        found = (field for field in self.fields if field[:2] == (number, wire.LENGTH))
        return [Peek(self._pages, field.start, min(field.end, self._end)) for field in found]

    def at(self, *numbers: int) -> Peek:
        """Returns the first field down a path of field numbers, which is empty if there is none."""
        field = next((field for field in self.fields if field[:2] == (numbers[0], wire.LENGTH)), None)
        inner = Peek(self._pages, field.start, min(field.end, self._end)) if field else Peek(self._pages, 0, 0)
        return inner.at(*numbers[1:]) if numbers[1:] else inner

    @property
    def text(self) -> bytes:
        length = min(self._end - self._start, _TEXT_SEEN)
        return self._pages.read(self._start, length) if length > 0 else b""
