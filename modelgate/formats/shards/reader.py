"""The sharded models' row of the format registry: how an index is recognised, and what it can contain."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Reader
from modelgate.formats.shards import layout
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model


def _sniff(file: File, head: bytes) -> bool:
    return layout.is_hub_index(file.path) or (file.path.endswith(layout.KERAS_INDEX) and b'"weight_map"' in head)


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.shards.model import read

    return read(tree, file)


_INDEXES = (layout.KERAS_INDEX,)
SHARDS = Reader(None, (), _sniff, _read, (), _INDEXES, layout.Shards(), may_be_named=layout.is_hub_index)
