"""From a model's main path to its `Model`, or to the reason that it is none."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from modelgate.core import secrets
from modelgate.core.errors import (
    LineEndingsError,
    NotAModelError,
    OutOfMemoryError,
    PointerError,
    PointerMayBeModelError,
    ReadError,
    UnknownFormatError,
)
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.protobuf.peek import Peek
from modelgate.formats.reader import EVERYDAY, WEB_PAGE, Reader, is_called_model, is_named_like_a_model
from modelgate.formats.registry import FALLBACK, READERS, has_model_name, layouts
from modelgate.sources import containers, line_endings
from modelgate.sources.files import File, MemoryFile
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

_HEAD = 4096


def main_file(tree: Tree, path: str) -> str:
    """Returns the file to read, which for a model that is a folder lies inside it."""
    return next(filter(None, (layout.main_file(tree, path) for layout in layouts())), path)


def recognise(file: File) -> Reader | None:
    head = file.head(_HEAD)
    return next((reader for reader in READERS if reader.sniff(file, head)), None)


def read(tree: Tree, main: str, options: ReadOptions) -> Model:
    """Reads the model at its main path. Content decides the format."""
    path = main_file(tree, main)
    if path != main and FALLBACK.reader.layout.main_file(tree, main) == path:
        return _unread(tree, main)
    if options.opaque and tree.is_file(path):
        return _unread(tree, main)
    certain = is_certain(tree, path)
    try:
        file = tree.file(path)
    except PointerError as error:
        if FALLBACK.knows_name(path):
            return _unread(tree, main)
        # With no content to go by, the name decides whether a model was lost.
        if certain or _is_plausible(path):
            raise
        raise PointerMayBeModelError(error) from error
    except ReadError as error:
        if certain:
            raise
        raise NotAModelError(error.path, error.cause, error.remedy) from error
    head = file.head(_HEAD)
    if not head:
        lost = certain or any(path.lower().endswith(reader.never_empty) for reader in READERS)
        raise (ReadError if lost else NotAModelError)(path, "the file is empty")
    if re.match(WEB_PAGE, head):
        cause, remedy = "this is an HTML or XML page, not a model", "Download the raw file, not the page about it."
        lost = certain or _is_plausible(path) or (suffix(path) in EVERYDAY and is_called_model(path))
        raise (ReadError if lost else NotAModelError)(path, cause, remedy)
    try:
        model = _by_content(tree, file, head, options)
    except ReadError as error:
        if _was_taken_for_text(file, isinstance(error, NotAModelError)):
            raise LineEndingsError(path) from error
        if certain and isinstance(error, NotAModelError):
            raise ReadError(error.path, error.cause) from error
        raise
    except MemoryError as error:
        raise OutOfMemoryError(path) from error
    for layout in layouts():
        layout.require_whole(tree, path)
        model = layout.adopt(tree, path, model)
    tree.belong_together(model.path, list(model.files))
    return _without_secrets(model)


def is_certain(tree: Tree, path: str) -> bool:
    """Says whether a file can only be a model, whatever is in it."""
    is_own = any(suffix(path) in reader.own_suffixes for reader in READERS)
    return is_own or any(layout.is_certain(tree, path) for layout in layouts())


def _without_secrets(model: Model) -> Model:
    """Returns a model with the secrets in its metadata masked, so that no report and no baseline can hold them."""
    shown = {key: secrets.masked(text, key) for key, text in model.metadata.items()}
    places = tuple(f"metadata {key}" for key, text in model.metadata.items() if shown[key] != text)
    return model.updated(metadata=shown, secrets=(*model.secrets, *places)) if places else model


def _by_content(tree: Tree, file: File, head: bytes, options: ReadOptions) -> Model:
    path, reader = file.path, recognise(file)
    if suffix(path) in containers.ZIPS and containers.is_zip(head):
        # This raises if it is damaged.
        tree.container(path)
    if reader:
        try:
            return reader.read(tree, file, options)
        except NotAModelError:
            # The container may hold another library's model.
            if reader is FALLBACK.reader or not FALLBACK.reader.sniff(file, head):
                raise
            return FALLBACK.reader.read(tree, file, options)
    is_binary_model = any(suffix(path) in reader.never_zeroed for reader in READERS)
    # An interrupted download leaves zeros.
    if is_certain(tree, path) or (is_binary_model and not any(head[:8])):
        raise ReadError(path, f"damaged or not a model: it starts with {head[:8].hex(' ')}, as no known format does")
    titles = ", ".join(sorted({reader.title for reader in READERS if reader.title}, key=str.lower))
    # A protobuf of another schema is whole. Text under these suffixes is a template, or a list of paths.
    is_suspect = is_binary_model and not line_endings.is_text(head) and not Peek.of(file).is_whole
    cause = "this is not a model in a format that modelgate reads"
    raise (UnknownFormatError if is_suspect else NotAModelError)(path, cause, f"It reads {titles}.")


def _unread(tree: Tree, main: str) -> Model:
    owning = (layout for layout in layouts() if layout.owner(tree, main_file(tree, main)) == main)
    layout = next(owning, None)
    return FALLBACK.read_sizes(tree, main, layout.members(tree, main) if layout else [main])


def _was_taken_for_text(file: File, needs_proof: bool) -> bool:
    """Says whether a binary file is unreadable because its line feeds were turned into CRLF.

    With `needs_proof`, it must also be recognised as a model once that is undone.
    """
    if not line_endings.were_added(file, least=1 if needs_proof else 3):
        return False
    restored = MemoryFile(file.path, file.head(2**16).replace(b"\r\n", b"\n"))
    return not needs_proof or (recognise(file) is None and recognise(restored) is not None)


def _is_plausible(path: str) -> bool:
    """Says whether a file's name is one that mostly models have, unlike a bare `.bin` or `.pb`."""
    is_shared = suffix(path) == ".bin" or path.lower().endswith(FALLBACK.reader.shared_suffixes)
    is_usual = suffix(path) in containers.BUNDLES or any(suffix(path) in reader.never_empty for reader in READERS)
    return has_model_name(path) and (is_usual or not is_shared or is_named_like_a_model(path))
