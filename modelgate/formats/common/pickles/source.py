"""The bytes of a pickle, read forwards, and its opcodes."""

from __future__ import annotations

import pickletools
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from modelgate.sources.files import File

_PIECE_BYTES = 2**16
# How much of a long string or of bytes is kept when blobs are skipped.
BLOB_HEAD_BYTES = 1024
_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}
_FIXED_SIZES = {code[0]: 1 + opcode.arg.n for code, opcode in _OPCODES.items() if opcode.arg and opcode.arg.n > 0}
_LONGEST_FIXED = max(_FIXED_SIZES.values())
_LENGTH_BYTES = {
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
_TEXT_LINES = ("STRING", "UNICODE", "FLOAT", "LONG", "PERSID")
# The pickler puts at most a thousand items into one batch. A shorter batch may be an object's state, which is needed.
_SHORTEST_BATCH, _LONGEST_BATCH, _BATCH_DEPTH = 1024, 2**18, 2


class PickleError(Exception):
    """The pickle is damaged, or over a limit."""


class CutPickleError(PickleError):
    """The file ends before the pickle does."""


class PickleLimitError(PickleError):
    """The pickle may be sound, and is more than modelgate reads."""


class Source:
    """A buffered stream over pieces of bytes. `restart` gives the pieces from a position on, if that is possible."""

    def __init__(self, pieces: Iterator[bytes], restart: Callable[[int], Iterator[bytes]] | None = None) -> None:
        self._pieces, self._restart = pieces, restart
        self._buffer, self._at, self._start = b"", 0, 0
        # How many more bytes may be read. Those that are skipped do not count.
        self.allowance = 2**63

    @staticmethod
    def of(file: File, offset: int = 0, size: int | None = None) -> Source:
        """Returns a source for a range of a file, whose positions count from the start of that range."""
        length = file.size - offset if size is None else size

        def pieces(position: int) -> Iterator[bytes]:
            if position > length:
                raise CutPickleError("it ends too soon")
            return file.pieces(offset + position, length - position, _PIECE_BYTES)

        return Source(pieces(0), pieces)

    def tell(self) -> int:
        return self._start + self._at

    def has_more(self, size: int = 1) -> bool:
        """Says whether this many bytes follow, and buffers them."""
        if (missing := self._at + size - len(self._buffer)) > 0:
            parts = [self._buffer[self._at :]]
            while missing > 0 and (piece := next(self._pieces, None)) is not None:
                self.allowance -= len(piece)
                if self.allowance < -_PIECE_BYTES:
                    raise PickleLimitError("it is larger than modelgate reads")
                parts.append(piece)
                missing -= len(piece)
            self._buffer, self._start, self._at = b"".join(parts), self.tell(), 0
        return missing <= 0

    def require_opcode(self) -> None:
        """Buffers the next opcode, with its argument if that has a fixed size."""
        if not (self.has_more() and self.has_more(_FIXED_SIZES.get(self._buffer[self._at], 1))):
            raise CutPickleError("it ends too soon")

    def window(self) -> tuple[bytes, int, int]:
        """Returns the buffer, the position in it, and the last position at which an opcode is surely whole."""
        return self._buffer, self._at, len(self._buffer) - _LONGEST_FIXED

    def move_to(self, position: int) -> None:
        """Goes to a position in the buffer that `window` last gave."""
        self._at = position

    def read(self, size: int) -> bytes:
        if self._at + size > len(self._buffer) and not self.has_more(size):
            raise CutPickleError("it ends too soon")
        self._at += size
        return self._buffer[self._at - size : self._at]

    def readline(self, most: int = 2**63) -> bytes:
        """Reads a line with its end, and returns at most about `most` bytes of it."""
        parts, kept = [], 0
        while True:
            if not self.has_more():
                raise CutPickleError("it ends too soon")
            end = self._buffer.find(b"\n", self._at) + 1
            part = self.read((end or len(self._buffer)) - self._at)
            if kept < most:
                parts.append(part)
                kept += len(part)
            if end:
                return b"".join(parts)

    def skip(self, size: int) -> None:
        target = self.tell() + size
        if self._restart and self._at + size > len(self._buffer):
            self._pieces, self._buffer, self._at, self._start = self._restart(target), b"", 0, target
        while self.tell() < target:
            self.read(min(target - self.tell(), _PIECE_BYTES))

    def skip_batch(self) -> list[bytes] | None:
        """Skips a long batch of plain items after a MARK, and returns its opcodes that write to the memo.

        Returns None, and skips nothing, unless such a batch follows. A data file is mostly these.
        """
        if not self.has_more(_LONGEST_BATCH) and len(self._buffer) - self._at < _SHORTEST_BATCH:
            return None
        batch, token = _batch_patterns()
        match = batch.match(self._buffer, self._at)
        if not match or match.end() - self._at < _SHORTEST_BATCH:
            return None
        start, self._at = self._at, match.end()
        return list(filter(None, token.findall(self._buffer, start, self._at)))


def next_opcode(source: Source, skips_blobs: bool) -> tuple[str, Any]:
    """Reads an opcode, and returns its name and its argument. Raises ValueError or LookupError if it is malformed."""
    opcode = _OPCODES[source.read(1)]
    if opcode.arg is None:
        return opcode.name, None
    if skips_blobs and opcode.name in _TEXT_LINES:
        # Loaders accept more spellings than pickletools does, and no number or long text is needed.
        return "UNICODE", source.readline(BLOB_HEAD_BYTES)[:BLOB_HEAD_BYTES].decode("latin-1").strip("\n'")
    if skips_blobs and opcode.arg.n in _LENGTH_BYTES and opcode.name != "LONG4":
        length = int.from_bytes(source.read(_LENGTH_BYTES[opcode.arg.n]), "little")
        head = source.read(min(length, BLOB_HEAD_BYTES))
        source.skip(length - len(head))
        return opcode.name, head.decode("utf-8", "replace") if "UNICODE" in opcode.name else head
    return opcode.name, opcode.arg.reader(source)  # type: ignore[arg-type]


@cache
def _batch_patterns() -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """Returns a pattern for a batch up to its end, and one for a single opcode that captures those of the memo."""
    short = b"|".join(b"\\x%02x.{%d}" % (size, size) for size in range(128))
    long = b"|".join(b"\\x%02x\0\0\0.{%d}" % (size, size) for size in range(128))
    # Strings and numbers; reading the memo; frames; constants, and containers that are filled one item at a time.
    plain = rb"[\x8cUC](?:%b)|X(?:%b)|[G\x95].{8}|[Jj].{4}|M..|[Kh].|[]})Nas\x85-\x89\x8f]" % (short, long)
    item = flat = rb"\x94|q.|r.{4}|%b" % plain
    # An item may itself have batches, as the rows of a table do.
    for _ in range(_BATCH_DEPTH):
        item = rb"%b|\((?:%b)*[eut\x90]" % (flat, item)
    batch = rb"(?:%b)*[eu]" % item
    return re.compile(batch, re.DOTALL), re.compile(rb"(\x94|q.|r.{4})|%b|." % plain, re.DOTALL)
