"""A file that git hands to a diff driver: content in a temporary place, under its path in the repository."""

import os
import posixpath
from collections.abc import Sequence

from modelgate.sources.files import File, LocalFile
from modelgate.sources.paths import relative
from modelgate.sources.tree import Kind, Tree


class LooseFile(Tree):
    """A tree of one file."""

    def __init__(self, path: str, place: str) -> None:
        self._path, self._place = path, os.path.abspath(place)

    def kind(self, path: str) -> Kind | None:
        inner = relative(self._path, path)
        return None if inner is None else "file" if inner == "." else "folder"

    def names(self, folder: str) -> Sequence[str]:
        inner = relative(self._path, folder)
        return [inner.partition(posixpath.sep)[0]] if inner and inner != "." else []

    def stored(self, path: str) -> File:
        return LocalFile(path, os.path.getsize(self._place), lambda: self._place)
