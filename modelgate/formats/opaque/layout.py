"""Which files make up a model that is not read."""

import posixpath
import re
from collections.abc import Iterable

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.formats.opaque import identify
from modelgate.formats.opaque.kinds import DISTRIBUTED, FOLDER_KINDS, KINDS, Family, FolderKind, plain_name
from modelgate.formats.reader import EVERYDAY, Layout
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree
from modelgate.sources.urls import is_url

_WITH_PARTS = [kind for kind in KINDS if kind.parts or kind.lists_parts]
_PART_ENDINGS = tuple(ending for kind in _WITH_PARTS for ending in kind.parts.split())
_MAIN_ENDINGS = tuple(ending for kind in _WITH_PARTS for ending in f"{kind.own} {kind.shared}".split())
_IN_DISTRIBUTED = (DISTRIBUTED.own, DISTRIBUTED.parts)


class Unread(Layout):
    everyday_suffixes = EVERYDAY

    def owner(self, tree: Tree, path: str) -> str | None:
        name, folder = plain_name(path), parent(path)
        if whole := tree.once(_outermost_whole_folder, path if tree.kind(path) == "folder" else folder):
            return whole
        if name.endswith(_IN_DISTRIBUTED) and _distributed_files(tree, folder):
            return folder
        may_be_part = name.endswith(_PART_ENDINGS) or "shard" in posixpath.basename(name)
        if may_be_part and (main := tree.once(_mains_by_part, folder).get(path)):
            return main
        may_be_main = name.endswith(_MAIN_ENDINGS)
        return path if may_be_main and tree.once(identify.at, path) else None

    def members(self, tree: Tree, main: str) -> Iterable[str]:
        if tree.kind(main) == "folder":
            return tree.walk(main) if _whole_folder_title(tree, main) else _distributed_files(tree, main)
        return [main, *filter(tree.is_file, parts(tree, main))]

    def main_file(self, tree: Tree, folder: str) -> str | None:
        if tree.kind(folder) != "folder" or not folder_title(tree, folder):
            return None
        return min(self.members(tree, folder), default=None)


def folder_title(tree: Tree, folder: str) -> str | None:
    return _whole_folder_title(tree, folder) or (DISTRIBUTED.title if _distributed_files(tree, folder) else None)


def parts(tree: Tree, main: str) -> list[str]:
    """Returns the other files that belong to an unsupported model by their names, whether or not they exist."""
    kind: Family | None = tree.once(identify.at, main)
    ending = kind and kind.ending(plain_name(main))
    if not kind or not ending:
        return []
    found = [main[: -len(ending)] + ending_of_part for ending_of_part in kind.parts.split()]
    if kind.lists_parts:
        lists = re.findall(kind.lists_parts, tree.file(main).head(limits.JSON_BYTES))
        found += [
            join(parent(main), name.decode("utf-8", "replace"))
            for listing in lists
            for name in re.findall(rb'"([^"]+)"', listing)
        ]
    return found


def _whole_folder_title(tree: Tree, folder: str) -> str | None:
    for kind in FOLDER_KINDS:
        if _is_marked(tree, folder, kind) if kind.marker else folder.lower().endswith(kind.ending):
            return kind.title
    return None


def _is_marked(tree: Tree, folder: str, kind: FolderKind) -> bool:
    if not _has(tree, folder, kind.marker):
        return False
    try:
        return not kind.marker_says or bool(
            re.search(kind.marker_says, tree.file(join(folder, kind.marker)).head(4096))
        )
    except ReadError:
        return False


def _has(tree: Tree, folder: str, name: str) -> bool:
    # A web server would be asked for each name in each folder on the way, and such a model takes a listing anyway.
    return (not is_url(folder) or name in tree.names(folder)) and tree.is_file(join(folder, name))


def _outermost_whole_folder(tree: Tree, folder: str) -> str | None:
    above = posixpath.dirname(folder)
    is_top = above in ("", folder) or (is_url(folder) and not tree.has_listed(above))
    outer = None if is_top else tree.once(_outermost_whole_folder, above)
    return outer or (folder if _whole_folder_title(tree, folder) else None)


def _distributed_files(tree: Tree, folder: str) -> list[str]:
    try:
        names = [name for name in tree.names(folder) if f"/{name}".endswith(_IN_DISTRIBUTED)]
    except ReadError:
        return []
    return [join(folder, name) for name in names] if any(name.endswith(DISTRIBUTED.own) for name in names) else []


def _mains_by_part(tree: Tree, folder: str) -> dict[str, str]:
    paths = (join(folder, name) for name in tree.names(folder))
    mains = (path for path in paths if path.lower().endswith(_MAIN_ENDINGS))
    return {part: main for main in mains for part in parts(tree, main)}
