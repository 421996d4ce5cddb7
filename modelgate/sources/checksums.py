"""Checksums that a container states for its content, verified from the bytes that are read anyway."""

from __future__ import annotations

import threading
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO, Protocol

from modelgate.core.errors import ReadError
from modelgate.sources.files import File

_CHUNK_BYTES = 2**20


class Checksum(Protocol):
    """A running checksum that knows the value which it should end on."""

    def update(self, chunk: bytes) -> None: ...

    def matches(self) -> bool: ...


class Crc:
    """A 32-bit CRC. `extend` takes a chunk and the CRC so far, as `zlib.crc32` does."""

    def __init__(self, expected: int, extend: Callable[[bytes, int], int] = zlib.crc32) -> None:
        self._expected, self._extend, self._value = expected, extend, 0

    def update(self, chunk: bytes) -> None:
        self._value = self._extend(chunk, self._value)

    def matches(self) -> bool:
        return self._value == self._expected


class Sha256:
    def __init__(self, expected: str) -> None:
        import hashlib

        self._expected, self._hash = expected, hashlib.sha256()

    def update(self, chunk: bytes) -> None:
        self._hash.update(chunk)

    def matches(self) -> bool:
        return self._hash.hexdigest() == self._expected


class CheckedFile(File):
    """A view of a whole file, of which one range has a checksum.

    Values that are read in order feed the checksum as they pass, and `verify` reads only what is left.
    """

    def __init__(self, file: File, offset: int, length: int, checksum: Checksum, mismatch: ReadError) -> None:
        super().__init__(file.path, file.size)
        self._file, self._checksum, self._mismatch = file, checksum, mismatch
        self._position, self._end = offset, offset + length
        self._lock = threading.Lock()
        self.digests, self.is_remote = file.digests, file.is_remote
        # Threads would read a whole file's weights out of order, and so twice.
        self.is_thread_safe = file.is_thread_safe and length < file.size

    def open(self) -> BinaryIO:
        return self._file.open()

    def local_path(self) -> str:
        return self._file.local_path()

    def prepare(self, offset: int, length: int) -> None:
        self._file.prepare(offset, length)

    def pieces(self, offset: int, length: int, chunk_size: int, what: str = "a field") -> Iterator[bytes]:
        return self._file.pieces(offset, length, chunk_size, what)

    def chunks(self, offset: int, length: int, chunk_size: int, what: str = "a weight") -> Iterator[bytes]:
        for chunk in self._file.chunks(offset, length, chunk_size, what):
            with self._lock:
                # A short gap is a header or padding between two weights.
                if 0 <= offset - self._position <= _CHUNK_BYTES and offset + len(chunk) <= self._end:
                    self._catch_up(offset)
                    self._feed(chunk)
            offset += len(chunk)
            yield chunk

    def verify(self) -> None:
        with self._lock:
            self._catch_up(self._end)
            self._feed(b"")
        super().verify()

    def _catch_up(self, offset: int) -> None:
        if offset > self._position:
            for chunk in self._file.chunks(self._position, offset - self._position, _CHUNK_BYTES):
                self._feed(chunk)

    def _feed(self, chunk: bytes) -> None:
        self._checksum.update(chunk)
        self._position += len(chunk)
        if self._position == self._end and not self._checksum.matches():
            raise ReadError(self._mismatch.path, self._mismatch.cause, self._mismatch.remedy)


def checked_range(file: File, offset: int, length: int, checksum: Checksum, what: str) -> File:
    """Returns a view of a file that checks one range against a checksum as it is read, or at `file.verify`."""
    if (offset, length) not in file.checked_ranges:
        mismatch = ReadError(file.path, f"damaged: {what} does not match its checksum")
        file.checked_ranges[offset, length] = CheckedFile(file, offset, length, checksum, mismatch)
    return file.checked_ranges[offset, length]
