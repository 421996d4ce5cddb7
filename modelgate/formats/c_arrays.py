"""Which arrays of a source file are models. A lone one goes by the file's path, and each of several by `FILE/NAME`."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from modelgate.core.errors import ReadError
from modelgate.formats.reader import Layout, Reader, is_named_like_a_model
from modelgate.sources import c_arrays
from modelgate.sources.files import MemoryFile
from modelgate.sources.paths import parent, suffix
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

_HEAD = 1024


def _is_source(tree: Tree, path: str) -> bool:
    return suffix(path) in c_arrays.SUFFIXES and tree.is_file(path)


def _beside(tree: Tree, path: str, suffixes: Iterable[str]) -> Iterator[str]:
    return filter(tree.is_file, (posixpath.splitext(path)[0] + ending for ending in suffixes))


class CArrays(Layout):
    holder_suffixes = everyday_suffixes = c_arrays.SUFFIXES

    def __init__(self, readers: Sequence[Reader]) -> None:
        self._readers = readers

    def may_hold(self, tree: Tree, path: str) -> bool:
        try:
            return tree.is_file(path) and (is_named_like_a_model(path) or c_arrays.may_have_one(tree.file(path)))
        except ReadError:
            return False

    def held(self, tree: Tree, path: str) -> list[str]:
        arrays = tree.once(self._model_arrays, path) if suffix(path) in c_arrays.SUFFIXES else []
        return [path] if len(arrays) == 1 else arrays

    def owner(self, tree: Tree, path: str) -> str | None:
        if suffix(path) not in c_arrays.SUFFIXES:
            source = posixpath.dirname(path)
            if suffix(source) not in c_arrays.SUFFIXES or path not in tree.once(self._model_arrays, source):
                return None
            return path if path in self.held(tree, source) else source
        # A header may give the length of the array beside it.
        is_header = suffix(path) in c_arrays.HEADERS and not self.held(tree, path)
        sources = _beside(tree, path, c_arrays.SUFFIXES) if is_header else [path]
        return next((source for source in sources if self.held(tree, source) == [source]), None)

    def members(self, tree: Tree, main: str) -> Iterable[str]:
        return [self.main_file(tree, main) or main]

    def main_file(self, tree: Tree, folder: str) -> str | None:
        return tree.once(self._model_arrays, folder)[0] if self.held(tree, folder) == [folder] else None

    def is_certain(self, tree: Tree, path: str) -> bool:
        return suffix(parent(path)) in c_arrays.SUFFIXES and self.owner(tree, path) is not None

    def adopt(self, tree: Tree, path: str, model: Model) -> Model:
        """Gives a model that was read from an array its main path, and the lengths that the source states."""
        (holder, name), main = posixpath.split(path), self.is_certain(tree, path) and self.owner(tree, path)
        if not main or not (source := tree.container(holder).source):
            return model
        declared = source.declared_length(name)
        lengths = {} if declared is None else {f"{name}[]": declared}
        for each in dict.fromkeys((*_beside(tree, holder, c_arrays.HEADERS), holder)):
            with contextlib.suppress(ReadError):
                lengths |= (tree.container(each).source or source).lengths(name)
        return model.updated(path=main, is_embedded=True, stated_lengths=lengths)

    def _model_arrays(self, tree: Tree, path: str) -> list[str]:
        try:
            source = tree.container(path).source if _is_source(tree, path) else None
        except ReadError:
            return []
        heads = {f"{path}/{name}": source.head(name, _HEAD) for name in source.members} if source else {}
        sniffs = [reader.sniff for reader in self._readers if reader.is_embedded]
        return [array for array, head in heads.items() if any(sniff(MemoryFile(array, head), head) for sniff in sniffs)]
