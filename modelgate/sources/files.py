"""A file as a reader sees it, wherever its content is."""

from __future__ import annotations

import io
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, BinaryIO

from modelgate.core.errors import ReadError


class File(ABC):
    """A file of known size, read by range. It holds no handle, so a model can outlive any number of them."""

    def __init__(self, path: str, size: int) -> None:
        self.path, self.size = path, size

    @abstractmethod
    def open(self) -> BinaryIO:
        """Returns a stream that can seek."""

    def local_path(self) -> str:
        """Returns a path on disk that has the content, for libraries that can read nothing else."""
        return self._local_copy

    @cached_property
    def _local_copy(self) -> str:
        return temporary_file(self, self.chunks(0, self.size, 2**20))

    def prepare(self, offset: int, length: int) -> None:
        """Says that all of a range is about to be read, perhaps by several threads."""
        self.head(1)

    def require(self, offset: int, length: int, what: str) -> None:
        if offset < 0 or length < 0 or offset + length > self.size:
            where = f"{what} needs bytes {offset:,} to {offset + length:,}, but the file has {self.size:,}"
            raise ReadError(self.path, f"truncated or damaged: {where}")

    def read(self, offset: int, length: int, what: str = "a field") -> bytes:
        return b"".join(self.chunks(offset, length, max(length, 1), what))

    def head(self, length: int) -> bytes:
        return self.read(0, min(length, self.size))

    def tail(self, length: int) -> bytes:
        return self.read(max(self.size - length, 0), min(length, self.size))

    def chunks(self, offset: int, length: int, chunk_size: int, what: str = "a weight") -> Iterator[bytes]:
        self.require(offset, length, what)
        with self.open() as stream:
            stream.seek(offset)
            for start in range(0, length, chunk_size):
                wanted = min(chunk_size, length - start)
                chunk = stream.read(wanted)
                if len(chunk) != wanted:
                    raise ReadError(self.path, "it became shorter while it was read", "Run modelgate again.")
                yield chunk


class LocalFile(File):
    """A file on disk. `locate` may first have to write it out, as for a git blob."""

    def __init__(self, path: str, size: int, locate: Callable[[], str]) -> None:
        super().__init__(path, size)
        self._locate = locate

    def open(self) -> BinaryIO:
        try:
            return open(self._locate(), "rb")
        except OSError as error:
            raise ReadError(self.path, f"cannot open it ({error.strerror})", "Check its permissions.") from error

    def local_path(self) -> str:
        return self._locate()


class MemoryFile(File):
    def __init__(self, path: str, content: bytes) -> None:
        super().__init__(path, len(content))
        self._content = content

    def open(self) -> BinaryIO:
        return io.BytesIO(self._content)


class Slice(File):
    """A range of another file, read in place."""

    def __init__(self, path: str, whole: File, offset: int, size: int) -> None:
        whole.require(offset, size, "a part of it")
        super().__init__(path, size)
        self._whole, self._offset = whole, offset

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Window(self._whole.open(), self._offset, self.size))


class _Window(io.RawIOBase):
    def __init__(self, stream: BinaryIO, start: int, size: int) -> None:
        self._stream, self._start, self._size, self._position = stream, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("a seek leads before the start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._start + min(self._position, self._size))
        content = self._stream.read(max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def close(self) -> None:
        self._stream.close()
        super().close()


def temporary_file(owner: object, chunks: Iterable[bytes]) -> str:
    """Writes the chunks to a file that lasts as long as `owner` does, and returns its path."""
    import tempfile

    descriptor, path = tempfile.mkstemp(prefix="modelgate-")
    weakref.finalize(owner, os.unlink, path)
    with open(descriptor, "wb") as stream:
        stream.writelines(chunks)
    return path
