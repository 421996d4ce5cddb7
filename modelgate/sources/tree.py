"""The interface through which a reader sees files, wherever they are kept."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from modelgate.core.errors import MissingFileError, ReadError
from modelgate.sources.containers import Container
from modelgate.sources.files import File
from modelgate.sources.paths import join, parent, relative

T = TypeVar("T")
U = TypeVar("U")
Kind = Literal["file", "folder", "other"]
# These hold other people's packages.
NEVER_SEARCHED = frozenset({".git", ".hg", ".dvc", "node_modules", "__pycache__", "site-packages"})


class Gap(NamedTuple):
    """A file or a folder that a search knows of, and cannot look at."""

    path: str
    why: Literal["sparse", "submodule", "unreadable", "link", "unlisted", "pointer"]
    # From the tree that met it: why a pointer cannot be read, or how to get a folder's listing.
    detail: str = ""


class Tree(ABC):
    """The files at one revision."""

    # The commit's id, or None for a tree that is not a commit.
    commit: str | None = None

    def once(self, work: Callable[[Tree, str], T], path: str) -> T:
        """Returns `work(self, path)`, cached because every file of a folder asks the same questions."""
        if (work, path) not in self._known:
            self._known[work, path] = work(self, path)
        result: T = self._known[work, path]
        return result

    @cached_property
    def _known(self) -> dict[tuple[object, str], Any]:
        return {}

    @abstractmethod
    def kind(self, path: str) -> Kind | None:
        """Returns what is at a path, or None if nothing is. Pipes, devices and broken links are `other`."""

    @abstractmethod
    def names(self, folder: str) -> Sequence[str]:
        """Returns the sorted names directly in a folder, or nothing if the path is not a folder."""

    @abstractmethod
    def stored(self, path: str) -> File:
        """Returns what is stored at a path of kind `file`, which may be a pointer."""

    def containers(self, path: str) -> Sequence[str]:
        """Returns the files that a path lies inside, such as archives, outermost first."""
        return ()

    def container(self, path: str) -> Container:
        """Opens a file that holds others. Raises ReadError."""
        raise ReadError(path, "what it holds cannot be read from here", "Unpack it.")

    def leaves_folder(self, path: str, owner: str) -> bool:
        """True if symbolic links lead `path` out of the folder where the file `owner` is kept."""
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

    def ending_in(self, folder: str, endings: tuple[str, ...]) -> Iterator[str]:
        """Yields the files that a search of the folder would find, if their names have one of these endings."""
        return (item for item in self.search(folder) if isinstance(item, str) and item.endswith(endings))

    def among(self, folder: str, names: Collection[str]) -> list[str]:
        """Returns those of the names that are in a folder. It works even where the folder cannot be listed."""
        return [name for name in self.names(folder) if name in names]

    def outputs_of(self, pointer: str) -> Sequence[str]:
        """Returns the files and folders that a pointer file records, as a `.dvc` file does. Raises ReadError."""
        return ()

    def recorded_id(self, path: str) -> str | None:
        """Returns the hash that a pointer file records for this path, or for the folder around it."""
        return None

    def recorded_files(self, output: str) -> Mapping[str, str]:
        """Returns the hash of each file, by its path, that DVC records for the file or folder around a path."""
        return {}

    def is_unlisted(self, path: str) -> bool:
        """Says whether a path lies in a DVC folder whose file list is not here."""
        return False

    def has_listed(self, folder: str) -> bool:
        """Says whether a folder's names are known without a request."""
        return True

    def each(self, work: Callable[[U], T], items: Sequence[U], near: str) -> list[T]:
        """Returns `work(item)` for each item, in parallel if reading a file `near` this path is mostly waiting."""
        return list(map(work, items))

    def belong_together(self, model: str, paths: Collection[str]) -> None:  # noqa: B027
        """Records which files make up a model, so that their download is announced and weighed as a whole."""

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

    def siblings(self, owner: str, names: Sequence[str]) -> list[File]:
        return self.each(lambda name: self.sibling(owner, name), names, near=owner)

    def sibling(self, owner: str, name: str) -> File:
        """Returns a file that the model file `owner` names. Raises an error unless it lies in the model's folder."""
        from pathlib import PureWindowsPath

        path = join(parent(owner), name.replace("\\", "/"))
        escapes = "\0" in name or PureWindowsPath(name).anchor or relative(path, parent(owner)) is None
        if escapes or (self.is_file(path) and self.leaves_folder(path, owner)):
            raise ReadError(owner, f"its file {name} lies outside the model's folder", "Keep it beside the model.")
        if self.kind(path) is None:
            raise MissingFileError(owner, path)
        return self.file(path)
