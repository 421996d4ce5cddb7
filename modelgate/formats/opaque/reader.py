"""The row for the registry. It comes last, so it gets what no other reader takes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from modelgate.core.format import Format
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.pickles.names import PICKLES
from modelgate.formats.opaque import identify
from modelgate.formats.opaque.kinds import KINDS, plain_name
from modelgate.formats.opaque.layout import Unread
from modelgate.formats.reader import EVERYDAY, Fallback, Reader
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

_LAYOUT = Unread()
_SHARED = (*(ending for kind in KINDS for ending in kind.shared.split() if ending not in EVERYDAY), *PICKLES)


def _sniff(file: File, head: bytes) -> bool:
    return bool(identify.by_name(file.path) or identify.by_content(file))


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.opaque import damage
    from modelgate.formats.opaque.model import read

    kind = identify.by_name(file.path) or identify.by_content(file)
    members = list(_LAYOUT.members(tree, file.path))
    if kind:
        damage.require_none(file, kind, (tree.stored(member) for member in members if member != file.path))
    return read(tree, file.path, members, kind and kind.title)


def _read_sizes(tree: Tree, main: str, members: Iterable[str]) -> Model:
    from modelgate.formats.opaque.model import read

    return read(tree, main, members)


_READER = Reader(
    None,
    (Format("opaque", is_read=False, headline={"seems": "not read: it seems to be"}),),
    _sniff,
    _read,
    own_suffixes=tuple(ending for kind in KINDS for ending in kind.own.split()),
    shared_suffixes=tuple(ending for ending in _SHARED if ending.startswith(".")),
    layout=_LAYOUT,
    may_be_named=lambda path: path[-1:].isdigit() and plain_name(path).endswith((".ckpt", "/checkpoint")),
)
OPAQUE = Fallback(_READER, lambda path: bool(identify.by_name(path)), _read_sizes)
