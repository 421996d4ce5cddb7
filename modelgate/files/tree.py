"""What a reader sees of the file system. Paths use `/`, and are absolute or relative to the current folder."""

from __future__ import annotations

import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import BinaryIO, Literal

from modelgate.errors import LfsPointerError, MissingFileError, ReadError
from modelgate.files import pointer

Kind = Literal["file", "folder", "other"]


def normalize(path: str | os.PathLike[str]) -> str:
    """One spelling for each path: relative, if it lies under the current folder or in that folder's repository."""
    if (inside := relative(os.fspath(path), ".")) is not None:
        return inside
    nearby = _in_project(Path(os.path.abspath(path)))
    return (os.path.relpath(nearby) if nearby else os.path.normpath(path)).replace(os.sep, "/")


def checkout() -> str | None:
    """The top of the git work tree that holds the current folder, without running git."""
    return next((folder for folder in ancestors(".") if os.path.exists(join(folder, ".git"))), None)


def _in_project(path: Path) -> Path | None:
    """The way there may be through a link, as in a shell's `$PWD`. Links inside the project are left alone."""
    home = checkout() or "."
    if relative(str(path), home) is not None:
        return path
    folder = path if os.path.isdir(path) else path.parent
    if relative(os.path.realpath(folder), home) is None:
        return None
    entrance = next(way for way in (*reversed(folder.parents), folder) if relative(os.path.realpath(way), home))
    return os.path.realpath(entrance) / path.relative_to(entrance)


def join(folder: str, *names: str) -> str:
    return posixpath.normpath(posixpath.join(folder, *names))


def parent(path: str) -> str:
    return join(path, "..")


def suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def ancestors(folder: str) -> Iterator[str]:
    """The folder and each one above it, nearest first."""
    while True:
        yield folder
        above = parent(folder)
        if os.path.abspath(above) == os.path.abspath(folder):
            return
        folder = above


def relative(path: str, folder: str) -> str | None:
    """`path` as seen from `folder`, or None if it lies outside."""
    path, folder = os.path.abspath(path), os.path.abspath(folder)
    if path == folder:
        return "."
    start = os.path.join(folder, "")
    inside = os.path.normcase(path).startswith(os.path.normcase(start))
    return path[len(start) :].replace(os.sep, "/") if inside else None


class File:
    """A file of known size. It holds no handle, so a model can outlive any number of them."""

    def __init__(self, path: str, size: int, locate: Callable[[], str]) -> None:
        self.path, self.size = path, size
        # Gives a path on disk that has the content, which for a git blob means writing it out first.
        self.locate = locate

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            stream = open(self.locate(), "rb")  # noqa: SIM115
        except OSError as error:
            raise ReadError(self.path, f"cannot open it ({error.strerror})", "Check its permissions.") from error
        with stream:
            yield stream

    def require(self, offset: int, length: int, what: str) -> None:
        if offset < 0 or length < 0 or offset + length > self.size:
            where = f"{what} needs bytes {offset:,} to {offset + length:,}, but the file has {self.size:,}"
            raise ReadError(self.path, f"truncated or damaged: {where}")

    def read(self, offset: int, length: int, what: str = "a field") -> bytes:
        return b"".join(self.chunks(offset, length, max(length, 1), what))

    def head(self, length: int) -> bytes:
        return self.read(0, min(length, self.size))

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


class Tree(ABC):
    """The files at one revision."""

    @abstractmethod
    def kind(self, path: str) -> Kind | None:
        """None if nothing is there. Pipes, devices and broken links are `other`."""

    @abstractmethod
    def names(self, folder: str) -> Sequence[str]:
        """What is directly in a folder, sorted; nothing if it is not one."""

    @abstractmethod
    def stored(self, path: str) -> File:
        """The content of a path of kind `file`."""

    def leaves_folder(self, path: str, owner: str) -> bool:
        """Whether symbolic links lead `path` away from where the file `owner` is kept."""
        return False

    def is_file(self, path: str) -> bool:
        return self.kind(path) == "file"

    def file(self, path: str) -> File:
        kind = self.kind(path)
        if kind is None:
            raise ReadError(path, "no such file", "Check the path, or restore the file.")
        if kind != "file":
            what = "a folder" if kind == "folder" else "a pipe, a device or a symbolic link that leads nowhere"
            raise ReadError(path, f"this is {what}, not a file", "Put the real file in its place.")
        file = self.stored(path)
        if file.size < pointer.MAX_SIZE and (target := pointer.parse(file.head(file.size))):
            raise LfsPointerError(path, target.oid, target.size)
        return file

    def sibling(self, owner: str, name: str) -> File:
        """A file that the model file `owner` names, which must lie in its folder."""
        path = join(parent(owner), name.replace("\\", "/"))
        escapes = "\0" in name or PureWindowsPath(name).anchor or relative(path, parent(owner)) is None
        if escapes or (self.is_file(path) and self.leaves_folder(path, owner)):
            raise ReadError(owner, f"its file {name} lies outside the model's folder", "Keep it beside the model.")
        if self.kind(path) is None:
            raise MissingFileError(owner, path)
        return self.file(path)
