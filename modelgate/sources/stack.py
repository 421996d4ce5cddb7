"""The one tree that commands read: the disk or a commit, and URLs, with pointers resolved and containers opened."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakValueDictionary

from modelgate.core.errors import MissingFileError, ReadError, writing_temporary
from modelgate.core.memo import Memo
from modelgate.sources import containers, session, urls
from modelgate.sources.containers import Container
from modelgate.sources.content import RESOLVERS
from modelgate.sources.disk import DiskTree
from modelgate.sources.dvc.tree import Tracked
from modelgate.sources.files import File
from modelgate.sources.tree import Gap, Kind, Tree
from modelgate.sources.urls import is_url

if TYPE_CHECKING:
    from modelgate.sources.remote.tree import RemoteTree

T = TypeVar("T")
U = TypeVar("U")


class Stack(Tree):
    """A tree that gives each pointer's content in its place. It remembers folder listings, so make one for each run."""

    def __init__(self, below: Tree | None = None, *, fetch: bool = False, since: str | None = None) -> None:
        """Wraps a tree. `since` is the base commit: where a DVC pointer has changed since then, its object is read."""
        self._local = below if isinstance(below, Tracked) else Tracked(below or DiskTree(), since)
        self._fetch, self._session = fetch, session.current()
        self._resolvers = [resolver() for resolver in RESOLVERS]
        self._opened, self._is_container = Memo(), dict[str, bool]()
        # While a model holds a file, everyone gets that same object, which knows its checksums.
        self._in_use = WeakValueDictionary[str, File]()

    def fetching(self, fetch: bool = True) -> Stack:
        """Returns a view of the same files in which LFS, DVC and remote content may be downloaded."""
        return self._fetching if fetch and not self._fetch else self

    @cached_property
    def _fetching(self) -> Stack:
        return Stack(self._local, fetch=True)

    @property
    def _remote(self) -> RemoteTree:
        from modelgate.sources.remote.tree import RemoteTree

        return self._session.shared(RemoteTree)

    def _below(self, path: str) -> Tree:
        return self._remote if is_url(path) else self._local

    def among(self, folder: str, names: Collection[str]) -> list[str]:
        return super().among(folder, names) if self._holder(f"{folder}/") else self._below(folder).among(folder, names)

    def outputs_of(self, pointer: str) -> Sequence[str]:
        return self._local.outputs_of(pointer)

    def recorded_id(self, path: str) -> str | None:
        return self._below(path).recorded_id(path)

    def recorded_files(self, output: str) -> Mapping[str, str]:
        return self._local.recorded_files(output)

    def is_unlisted(self, path: str) -> bool:
        return self._below(path).is_unlisted(path)

    def has_listed(self, folder: str) -> bool:
        return self._below(folder).has_listed(folder)

    def each(self, work: Callable[[U], T], items: Sequence[U], near: str) -> list[T]:
        return super().each(work, items, near) if self._holder(near) else self._below(near).each(work, items, near)

    def belong_together(self, model: str, paths: Collection[str]) -> None:
        if not self._holder(model):
            self._below(model).belong_together(model, paths)

    def sibling(self, owner: str, name: str) -> File:
        try:
            return super().sibling(owner, name)
        except MissingFileError as error:
            if is_url(owner) and not self._holder(error.missing):
                self._remote.require_absent(error.missing)
            raise

    def containers(self, path: str) -> Sequence[str]:
        found: list[str] = []
        for start in containers.possible_around(path):
            # Each member of an archive asks this many times.
            if start not in self._is_container:
                self._is_container[start] = self._kind(start, found[-1] if found else None) == "file"
            if self._is_container[start]:
                found.append(start)
        return found

    def container(self, path: str) -> Container:
        outer = self._holder(path)
        return self._opened.get(path, lambda: Container(self.file(path), self.container(outer) if outer else None))

    def _holder(self, path: str) -> str | None:
        return next(reversed(self.containers(path)), None)

    def kind(self, path: str) -> Kind | None:
        """Returns what is at a path. An archive counts as a file, and anything inside a damaged one as `other`."""
        return self._kind(path, self._holder(path))

    def _kind(self, path: str, holder: str | None) -> Kind | None:
        if holder is None:
            return self._below(path).kind(path)
        try:
            opened, inner = self.container(holder), path[len(holder) + 1 :]
        except ReadError:
            return "other"
        return "file" if inner in opened.files else "folder" if inner in opened.folders else None

    def names(self, folder: str) -> Sequence[str]:
        if (holder := self._holder(f"{folder}/")) is None:
            return self._below(folder).names(folder)
        try:
            return sorted(self.container(holder).folders.get(folder[len(holder) + 1 :], ()))
        except ReadError:
            return ()

    def stored(self, path: str) -> File:
        holder = self._holder(path)
        return self.container(holder).files[path[len(holder) + 1 :]]() if holder else self._below(path).stored(path)

    def leaves_folder(self, path: str, owner: str) -> bool:
        return not self._holder(path) and self._below(path).leaves_folder(path, owner)

    def walk(self, folder: str, depth: int | None = None) -> Iterator[str]:
        return super().walk(folder, depth) if self._holder(f"{folder}/") else self._below(folder).walk(folder, depth)

    def search(self, folder: str) -> Iterator[str | Gap]:
        return self.walk(folder) if self._holder(f"{folder}/") else self._below(folder).search(folder)

    def file(self, path: str) -> File:
        if (file := self._in_use.get(path)) is None:
            file = self._in_use[path] = self._resolved(path)
        return file

    def _resolved(self, path: str) -> File:
        if holder := self._holder(path):
            # This raises the cause if the container cannot be opened.
            self.container(holder)
        file = super().file(path) if holder else self._below(path).file(path)
        for resolver in self._resolvers:
            if pointer := resolver.parse(file):
                return resolver.resolve(file, pointer, self._fetch)
        return file


@contextmanager
def on_disk(tree: Tree, paths: Collection[str]) -> Iterator[dict[str, str]]:
    """Yields a path on disk for each of a model's files, so that a runtime can load it.

    They are copied to a temporary folder only if some do not already lie there side by side.
    """
    files = {_place(path): tree.file(path) for path in paths}
    if all(file.local_path() == place for place, file in files.items()):
        yield {path: path for path in paths}
        return
    import shutil
    import tempfile

    top = os.path.commonpath([os.path.dirname(place) for place in files])
    with writing_temporary(), tempfile.TemporaryDirectory(prefix="modelgate-") as folder:
        copies = {path: os.path.join(folder, os.path.relpath(_place(path), top)) for path in paths}
        for copy, file in zip(copies.values(), files.values(), strict=True):
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copyfile(file.local_path(), copy)
        yield copies


def _place(path: str) -> str:
    return os.path.abspath(urls.split(path)[1] if is_url(path) else path)
