"""What a file seems to be, by its name and its two ends."""

import re

from modelgate.core.errors import ReadError
from modelgate.formats.common.pickles.names import COMPRESSED_START, PICKLES, TORCH_PICKLES
from modelgate.formats.opaque.kinds import KINDS, Family, plain_name
from modelgate.formats.reader import EVERYDAY
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

_WINDOW = 2**14
_OWN = tuple(ending for kind in KINDS for ending in kind.own.split())
_OF_EVERYDAY = [kind for kind in KINDS if kind.shared.endswith(EVERYDAY)]


def by_name(path: str) -> Family | None:
    name = plain_name(path)
    return next(kind for kind in KINDS if name.endswith(tuple(kind.own.split()))) if name.endswith(_OWN) else None


def by_content(file: File) -> Family | None:
    name, head = plain_name(file.path), file.head(_WINDOW)
    for kind in _OF_EVERYDAY if name.endswith(EVERYDAY) else KINDS:
        applies = kind.ending(name) or kind.is_distinct
        if applies and kind.start and re.match(kind.start, head, re.DOTALL) and _ends_as(kind, file):
            return kind
    # The two oldest protocols have no signature, so the name decides whether to try.
    is_bare = name.endswith(TORCH_PICKLES) and not re.match(rb"PK|" + COMPRESSED_START, head)
    if re.match(rb"\x80[\2-\5]", head) or name.endswith(PICKLES) or is_bare:
        from modelgate.formats.opaque import pickled

        return pickled.kind_of(file)
    return None


def at(tree: Tree, path: str) -> Family | None:
    """Returns which kind of unsupported model a file is, or None. A pointer is judged by its name alone."""
    if not tree.is_file(path):
        return None
    try:
        return by_name(path) or by_content(tree.file(path))
    except ReadError:
        return None


def _ends_as(kind: Family, file: File) -> bool:
    return not kind.end or re.search(kind.end, file.tail(4 * _WINDOW)) is not None
