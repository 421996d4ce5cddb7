"""The one stack of trees that every command reads through: pointers resolved, over the disk or a commit."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from modelgate.sources.content import RESOLVERS
from modelgate.sources.disk import DiskTree
from modelgate.sources.tree import File, Gap, Kind, Tree


class Stack(Tree):
    """Gives each pointer's content in its place. It remembers folder listings, so make one for each run."""

    def __init__(self, below: Tree | None = None, *, fetch: bool = False) -> None:
        self._below, self._fetch = below or DiskTree(), fetch
        self._resolvers = [resolver() for resolver in RESOLVERS]

    def fetching(self, fetch: bool = True) -> Stack:
        """Returns the same files, with downloads allowed."""
        return Stack(self._below, fetch=True) if fetch and not self._fetch else self

    def kind(self, path: str) -> Kind | None:
        return self._below.kind(path)

    def names(self, folder: str) -> Sequence[str]:
        return self._below.names(folder)

    def stored(self, path: str) -> File:
        return self._below.stored(path)

    def leaves_folder(self, path: str, owner: str) -> bool:
        return self._below.leaves_folder(path, owner)

    def walk(self, folder: str, depth: int | None = None) -> Iterator[str]:
        return self._below.walk(folder, depth)

    def search(self, folder: str) -> Iterator[str | Gap]:
        return self._below.search(folder)

    def file(self, path: str) -> File:
        file = self._below.file(path)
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
