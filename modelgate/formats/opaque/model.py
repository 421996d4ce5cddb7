"""A model that is not read, as a `Model`."""

from collections.abc import Iterable

from modelgate.core.errors import PointerError
from modelgate.core.model import Model, PickleContents
from modelgate.formats.opaque import identify, layout
from modelgate.sources import content
from modelgate.sources.paths import parent, seen_from
from modelgate.sources.tree import Tree


def read(tree: Tree, path: str, members: Iterable[str], title: str | None = None) -> Model:
    """A pointer gives the sizes, so its content is only needed for a pickle."""
    is_folder, kind = tree.kind(path) == "folder", tree.once(identify.at, path)
    for part in layout.parts(tree, path) if kind and kind.lists_parts else ():
        # It raises for one that is missing, or out of bounds.
        if not tree.is_file(part) or part.startswith("../"):
            tree.sibling(path, seen_from(part, parent(path)))
    title = title or (layout.folder_title(tree, path) if is_folder else kind and kind.title)
    files = {each: content.size(tree.stored(each)) for each in members if tree.is_file(each)}
    pickle = None if is_folder else _pickle(tree, path)
    return Model(path, "opaque", files, (), seems=title or "a file", pickle=lambda: pickle)


def _pickle(tree: Tree, path: str) -> PickleContents | None:
    from modelgate.formats.opaque import pickled

    try:
        return pickled.contents(tree.file(path))
    except PointerError as error:
        may_be_one = identify.by_name(path) is None
        return PickleContents(unread=f"{error.cause}. {error.remedy}") if may_be_one else None
