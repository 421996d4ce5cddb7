"""From a model's main path to its `Model`, or to the reason that it is none."""

import posixpath
import re

from modelgate.core.errors import NotAModelError, PointerError, ReadError
from modelgate.core.model import Model, ReadOptions
from modelgate.formats.reader import Reader
from modelgate.formats.registry import READERS, has_model_name
from modelgate.sources.paths import suffix
from modelgate.sources.tree import File, Tree

_HEAD = 4096
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|\?xml[^>]*>\s*<error)", re.IGNORECASE)


def main_file(tree: Tree, path: str) -> str:
    """Returns the file to read, which for a model that is a folder lies inside it."""
    return next(filter(None, (reader.layout.main_file(tree, path) for reader in READERS)), path)


def recognise(file: File) -> Reader | None:
    head = file.head(_HEAD)
    return next((reader for reader in READERS if reader.sniff(file, head)), None)


def read(tree: Tree, path: str, options: ReadOptions) -> Model:
    """Reads the model at its main path. Content decides the format."""
    path = main_file(tree, path)
    name, ending = path.lower(), suffix(path)
    certain = any(ending in each.own_suffixes or each.layout.is_certain(tree, path) for each in READERS)
    # With no content to go by, the name decides whether a model was lost.
    plausible = certain or (has_model_name(path) and (ending != ".bin" or _named_like_a_model(path)))
    try:
        file = tree.file(path)
    except ReadError as error:
        if certain or (plausible and isinstance(error, PointerError)):
            raise
        raise NotAModelError(error.path, error.cause, error.remedy) from error
    head = file.head(_HEAD)
    if not head:
        lost = certain or any(name.endswith(each.never_empty) for each in READERS)
        raise (ReadError if lost else NotAModelError)(path, "the file is empty")
    if _WEB_PAGE.match(head):
        cause, remedy = "this is an HTML or XML page, not a model", "Download the raw file, not the page about it."
        raise (ReadError if plausible else NotAModelError)(path, cause, remedy)
    reader = recognise(file)
    # An interrupted download leaves zeros.
    is_zeroed = not any(head[:8]) and any(ending in each.never_zeroed for each in READERS)
    if reader is None and (certain or is_zeroed):
        raise ReadError(path, f"damaged or not a model: it starts with {head[:8].hex(' ')}, as no known format does")
    if reader is None:
        titles = ", ".join(sorted({each.title for each in READERS if each.title}, key=str.lower))
        raise NotAModelError(path, "this is not a model in a format that modelgate reads", f"It reads {titles}.")
    try:
        model = reader.read(tree, file, options)
    except NotAModelError as error:
        if certain:
            raise ReadError(error.path, error.cause) from error
        raise
    except MemoryError as error:
        raise ReadError(path, "its graph or header does not fit in memory", "Check it with more memory.") from error
    for each in READERS:
        each.layout.require_whole(tree, path)
    return model


def _named_like_a_model(path: str) -> bool:
    return re.search("model|weight|ckpt|checkpoint", posixpath.basename(path), re.IGNORECASE) is not None
