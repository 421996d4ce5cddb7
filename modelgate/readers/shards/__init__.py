"""Models whose weights lie in several files, listed by a JSON index."""

from __future__ import annotations

from modelgate.core.model import Model, ReadOptions
from modelgate.readers.reader import Reader
from modelgate.readers.shards import layout
from modelgate.sources.tree import File, Tree


def _sniff(file: File, head: bytes) -> bool:
    return layout.is_hub_index(file.path) or (file.path.endswith(layout.KERAS_INDEX) and b'"weight_map"' in head)


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.readers.shards.model import read

    return read(tree, file)


READER = Reader("shard indexes", (), (layout.KERAS_INDEX,), _sniff, _read, layout.owner, layout.is_certainly_an_index)
