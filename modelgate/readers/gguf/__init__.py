"""GGUF files, whole or split."""

from __future__ import annotations

from modelgate.core.model import Model, ReadOptions
from modelgate.readers.reader import Reader
from modelgate.readers.shards.layout import Numbered
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import File, Tree


def _owner(tree: Tree, path: str) -> str | None:
    part = Numbered.of(path) if path.endswith(".gguf") else None
    if part is None:
        return None
    first = part.path(1)
    neighbours = (Numbered.of(join(parent(path), name)) for name in tree.names(parent(path)))
    return first if tree.kind(first) or any(other and other.path(1) == first for other in neighbours) else None


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.readers.gguf.model import read

    return read(tree, file)


READER = Reader("GGUF", (".gguf",), (), lambda file, head: head.startswith(b"GGUF"), _read, _owner)
