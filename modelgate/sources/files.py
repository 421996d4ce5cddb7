"""A file as a reader sees it, wherever its content is."""

from __future__ import annotations

import atexit
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, BinaryIO

from modelgate.core.errors import ReadError, writing_temporary

_BLOCK = 2**15


class File(ABC):
    """A file of known size, read by range. It holds no handle, so a model can outlive any number of them."""

    # What its store says of its content, by algorithm: `sha256`, `md5`, `git`; or `version`, which is no hash.
    digests: Mapping[str, str] = {}
    # What its ETag looks like. Encryption and CDNs give that look to other things, so only a match proves anything.
    likely_digests: Mapping[str, str] = {}
    # Whether reading all of it would take a download.
    is_remote = False
    # Whether each `open` gives a stream that shares nothing with the others.
    is_thread_safe = False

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

    def prepare(self, offset: int, length: int) -> None:  # noqa: B027
        """Says that a range of values is about to be read. Raises NotFetchedError if that takes a download."""

    @cached_property
    def checked_ranges(self) -> dict[tuple[int, int], File]:
        """Returns the views of this file that readers have made for ranges with a checksum, by offset and length."""
        return {}

    def verify(self) -> None:
        """Raises ReadError if the content does not match a checksum that is stated for it, or for a range of it."""
        for view in self.checked_ranges.values():
            view.verify()

    def require(self, offset: int, length: int, what: str) -> None:
        if offset < 0 or length < 0 or offset + length > self.size:
            where = f"{what} needs bytes {offset:,} to {offset + length:,}, but the file has {self.size:,}"
            raise ReadError(self.path, f"truncated or damaged: {where}")

    def read(self, offset: int, length: int, what: str = "a field") -> bytes:
        """Returns a range of the file's structure, such as a header. Weight values go through `chunks`."""
        return b"".join(self.pieces(offset, length, max(length, 1), what))

    def head(self, length: int) -> bytes:
        return self.read(0, min(length, self.size))

    def tail(self, length: int) -> bytes:
        return self.read(max(self.size - length, 0), min(length, self.size))

    def chunks(self, offset: int, length: int, chunk_size: int, what: str = "a weight") -> Iterator[bytes]:
        self.prepare(offset, length)
        yield from self.pieces(offset, length, chunk_size, what)

    def pieces(self, offset: int, length: int, chunk_size: int, what: str = "a field") -> Iterator[bytes]:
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

    is_thread_safe = True

    def __init__(self, path: str, size: int, locate: Callable[[], str]) -> None:
        super().__init__(path, size)
        self._locate = locate
        self._last_block = 0, b""

    def chunks(self, offset: int, length: int, chunk_size: int, what: str = "a weight") -> Iterator[bytes]:
        """Yields a range in chunks.

        Small weights come from a shared buffer, since opening the file for each would cost more than all else.
        """
        if not 0 < length <= min(chunk_size, _BLOCK // 4):
            return super().chunks(offset, length, chunk_size, what)
        start, block = self._last_block
        if not start <= offset <= start + len(block) - length:
            self.require(offset, length, what)
            # Neighbours are often asked for a little out of order.
            start = max(offset - _BLOCK // 4, 0)
            self._last_block = start, block = start, self.read(start, min(_BLOCK, self.size - start), what)
        return iter([block[offset - start : offset - start + length]])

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
        self._whole, self._offset, self.is_remote = whole, offset, whole.is_remote
        self.is_thread_safe = whole.is_thread_safe

    def prepare(self, offset: int, length: int) -> None:
        self._whole.prepare(self._offset + offset, length)

    def chunks(self, offset: int, length: int, chunk_size: int, what: str = "a weight") -> Iterator[bytes]:
        self.require(offset, length, what)
        return self._whole.chunks(self._offset + offset, length, chunk_size, what)

    def verify(self) -> None:
        self._whole.verify()
        super().verify()

    def open(self) -> BinaryIO:
        return io.BufferedReader(Window(self._whole.open(), self._offset, self.size))


class Ranges(io.RawIOBase):
    """A stream over a function that reads from an offset."""

    def __init__(self, read_at: Callable[[int, int], bytes], size: int) -> None:
        self._read_at, self._size, self._position = read_at, size, 0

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
        length = min(len(buffer), self._size - self._position)
        content = self._read_at(self._position, length) if length > 0 else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


class Window(Ranges):
    def __init__(self, stream: BinaryIO, start: int, size: int) -> None:
        def read_at(offset: int, length: int) -> bytes:
            stream.seek(start + offset)
            return stream.read(length)

        super().__init__(read_at, size)
        self._stream = stream

    def close(self) -> None:
        self._stream.close()
        super().close()


@writing_temporary()
def temporary_file(owner: object, chunks: Iterable[bytes]) -> str:
    """Writes the chunks to a file that lasts as long as `owner` does, and returns its path."""
    import tempfile
    import weakref

    descriptor, path = tempfile.mkstemp(prefix="modelgate-")
    weakref.finalize(owner, _remove, path)
    with open(descriptor, "wb") as stream:
        stream.writelines(chunks)
    return path


def _remove(path: str, may_wait: bool = True) -> None:
    try:
        os.unlink(path)
    except FileNotFoundError:
        # A forked worker has already deleted it.
        return
    except PermissionError:
        # Windows keeps a file while it is mapped, and an array can outlive the owner of its file.
        if may_wait:
            atexit.register(_remove, path, may_wait=False)
