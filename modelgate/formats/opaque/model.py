"""A model that is not read, as a `Model`."""

from collections.abc import Callable, Iterable
from functools import partial

from modelgate.core.errors import PointerError
from modelgate.core.model import Model, PickleContents
from modelgate.formats.common.pickles.names import PICKLES, TORCH_PICKLES
from modelgate.formats.opaque import identify, layout
from modelgate.formats.opaque.kinds import plain_name
from modelgate.sources import content, session
from modelgate.sources.paths import parent, seen_from
from modelgate.sources.tree import Tree


def read(tree: Tree, path: str, members: Iterable[str], title: str | None = None) -> Model:
    """Returns a `Model` with only file sizes, for a format that modelgate recognises and does not parse."""
    is_folder, kind = tree.kind(path) == "folder", tree.once(identify.at, path)
    if kind and kind.lists_parts:
        for part in layout.parts(tree, path):
            # It raises for one that is missing, or out of bounds.
            if not tree.is_file(part) or part.startswith("../"):
                tree.sibling(path, seen_from(part, parent(path)))
    title = title or (layout.folder_title(tree, path) if is_folder else kind and kind.title)
    files = {member: content.size(tree.stored(member)) for member in members if tree.is_file(member)}
    pickle = (lambda: None) if is_folder else _pickle(tree, path)
    return Model(path, "opaque", files, (), seems=title or "a file", pickle=pickle)


def _pickle(tree: Tree, path: str) -> Callable[[], PickleContents | None]:
    """Returns a function that lists the globals in a file's pickle.

    If the file is a pointer whose content is needed, that function raises PointerError.
    """
    from modelgate.formats.opaque import pickled

    try:
        return partial(pickled.contents, tree.file(path))
    except PointerError as error:
        name = plain_name(path)
        if identify.by_name(path) or not name.endswith((*PICKLES, *TORCH_PICKLES)):
            return lambda: None
        # Under these suffixes lie other things too, of which a size may be all that is wanted.
        if name.endswith((".bin", ".model", ".sav")) and not session.current().fetch:
            return partial(PickleContents, unread=f"{error.cause}. {error.remedy}")
        return lambda: pickled.contents(tree.file(path))
