"""The one tree that commands read: the disk or a commit, with pointers resolved and containers opened."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from modelgate.core.errors import ReadError
from modelgate.sources import containers
from modelgate.sources.containers import Container
from modelgate.sources.content import RESOLVERS
from modelgate.sources.disk import DiskTree
from modelgate.sources.files import File
from modelgate.sources.tree import Gap, Kind, Tree


class Stack(Tree):
    """Gives each pointer's content in its place. It remembers folder listings, so make one for each run."""

    def __init__(self, below: Tree | None = None, *, fetch: bool = False) -> None:
        self._below, self._fetch = below or DiskTree(), fetch
        self._resolvers = [resolver() for resolver in RESOLVERS]
        self._opened: dict[str, Container | ReadError] = {}

    def fetching(self, fetch: bool = True) -> Stack:
        """Returns the same files, with downloads allowed."""
        return Stack(self._below, fetch=True) if fetch and not self._fetch else self

    def containers(self, path: str) -> Sequence[str]:
        found: list[str] = []
        for start in containers.possible_around(path):
            if self._kind(start, found[-1] if found else None) == "file":
                found.append(start)
        return found

    def container(self, path: str) -> Container:
        if path not in self._opened:
            try:
                outer = self._holder(path)
                self._opened[path] = Container(self.file(path), self.container(outer) if outer else None)
            except ReadError as error:
                self._opened[path] = error
        if isinstance(opened := self._opened[path], ReadError):
            raise opened
        return opened

    def _holder(self, path: str) -> str | None:
        return next(reversed(self.containers(path)), None)

    def kind(self, path: str) -> Kind | None:
        """A container is a file, though it has names. What is in one that cannot be opened is `other`."""
        return self._kind(path, self._holder(path))

    def _kind(self, path: str, holder: str | None) -> Kind | None:
        if holder is None:
            return self._below.kind(path)
        try:
            opened, inner = self.container(holder), path[len(holder) + 1 :]
        except ReadError:
            return "other"
        return "file" if inner in opened.files else "folder" if inner in opened.folders else None

    def names(self, folder: str) -> Sequence[str]:
        if (holder := self._holder(f"{folder}/")) is None:
            return self._below.names(folder)
        try:
            return sorted(self.container(holder).folders.get(folder[len(holder) + 1 :], ()))
        except ReadError:
            return ()

    def stored(self, path: str) -> File:
        holder = self._holder(path)
        return self.container(holder).files[path[len(holder) + 1 :]]() if holder else self._below.stored(path)

    def leaves_folder(self, path: str, owner: str) -> bool:
        return not self._holder(path) and self._below.leaves_folder(path, owner)

    def walk(self, folder: str, depth: int | None = None) -> Iterator[str]:
        return super().walk(folder, depth) if self._holder(f"{folder}/") else self._below.walk(folder, depth)

    def search(self, folder: str) -> Iterator[str | Gap]:
        return self.walk(folder) if self._holder(f"{folder}/") else self._below.search(folder)

    def file(self, path: str) -> File:
        if holder := self._holder(path):
            # It says why, if the container cannot be opened.
            self.container(holder)
        file = super().file(path) if holder else self._below.file(path)
        for resolver in self._resolvers:
            if pointer := resolver.parse(file):
                return resolver.resolve(file, pointer, self._fetch)
        return file


@contextmanager
def on_disk(tree: Tree, paths: Collection[str]) -> Iterator[dict[str, str]]:
    """Yields where a runtime finds each file, laid out as in the tree. They are copied only if some lie elsewhere."""
    files = {os.path.abspath(path): tree.file(path) for path in paths}
    if all(file.local_path() == place for place, file in files.items()):
        yield {path: path for path in paths}
        return
    import shutil
    import tempfile

    top = os.path.commonpath([os.path.dirname(place) for place in files])
    with tempfile.TemporaryDirectory(prefix="modelgate-") as folder:
        copies = {path: os.path.join(folder, os.path.relpath(path, top)) for path in paths}
        for copy, file in zip(copies.values(), files.values(), strict=True):
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copyfile(file.local_path(), copy)
        yield copies
