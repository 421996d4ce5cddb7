"""What a reader sees of the place where files live."""

from __future__ import annotations

import io
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any, BinaryIO, Literal, NamedTuple, TypeVar

from modelgate.core.errors import MissingFileError, ReadError
from modelgate.sources.paths import join, parent, relative

T = TypeVar("T")
Kind = Literal["file", "folder", "other"]
# These hold other people's packages.
NEVER_SEARCHED = frozenset({".git", ".hg", "node_modules", "__pycache__", "site-packages"})


class Gap(NamedTuple):
    """A file or a folder that a search knows of, and cannot look at."""

    path: str
    why: Literal["sparse", "submodule", "unreadable", "link"]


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


def temporary_file(owner: object, chunks: Iterable[bytes]) -> str:
    """Writes the chunks to a file that lasts as long as `owner` does, and returns its path."""
    import tempfile

    descriptor, path = tempfile.mkstemp(prefix="modelgate-")
    weakref.finalize(owner, os.unlink, path)
    with open(descriptor, "wb") as stream:
        stream.writelines(chunks)
    return path


class Tree(ABC):
    """The files at one revision."""

    def once(self, work: Callable[[Tree, str], T], path: str) -> T:
        """Remembers what is worked out about a path: every file of a folder asks the same questions."""
        if (work, path) not in self._known:
            self._known[work, path] = work(self, path)
        result: T = self._known[work, path]
        return result

    @cached_property
    def _known(self) -> dict[tuple[object, str], Any]:
        return {}

    @abstractmethod
    def kind(self, path: str) -> Kind | None:
        """None if nothing is there. Pipes, devices and broken links are `other`."""

    @abstractmethod
    def names(self, folder: str) -> Sequence[str]:
        """What is directly in a folder, sorted; nothing if it is not one."""

    @abstractmethod
    def stored(self, path: str) -> File:
        """Returns what is stored at a path of kind `file`, which may be a pointer."""

    def leaves_folder(self, path: str, owner: str) -> bool:
        """Whether symbolic links lead `path` away from where the file `owner` is kept."""
        return False

    def walk(self, folder: str, depth: int | None = None) -> Iterator[str]:
        """Yields the files under a folder, down to `depth` levels."""
        for name in self.names(folder):
            if self.kind(path := join(folder, name)) != "folder":
                yield path
            elif depth != 1 and name not in NEVER_SEARCHED:
                yield from self.walk(path, depth and depth - 1)

    def search(self, folder: str) -> Iterator[str | Gap]:
        """Yields the files under a folder that version control does not ignore, and what it cannot look at."""
        return self.walk(folder)

    def is_file(self, path: str) -> bool:
        return self.kind(path) == "file"

    def file(self, path: str) -> File:
        kind = self.kind(path)
        if kind is None:
            raise ReadError(path, "no such file", "Check the path, or restore the file.")
        if kind != "file":
            what = "a folder" if kind == "folder" else "a pipe, a device or a symbolic link that leads nowhere"
            raise ReadError(path, f"this is {what}, not a file", "Put the real file in its place.")
        return self.stored(path)

    def sibling(self, owner: str, name: str) -> File:
        """A file that the model file `owner` names, which must lie in its folder."""
        path = join(parent(owner), name.replace("\\", "/"))
        escapes = "\0" in name or PureWindowsPath(name).anchor or relative(path, parent(owner)) is None
        if escapes or (self.is_file(path) and self.leaves_folder(path, owner)):
            raise ReadError(owner, f"its file {name} lies outside the model's folder", "Keep it beside the model.")
        if self.kind(path) is None:
            raise MissingFileError(owner, path)
        return self.file(path)
