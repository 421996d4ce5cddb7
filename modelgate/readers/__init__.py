"""Files to `Model`. A new format is a `Reader` and a row here."""

from __future__ import annotations

import posixpath
import re

from modelgate.core.errors import NotAModelError, PointerError, ReadError
from modelgate.core.model import Model, ReadOptions
from modelgate.readers import gguf, keras, onnx, pytorch, safetensors, shards, tensorflow, tflite
from modelgate.readers.reader import Reader
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

# Formats with a magic number come first.
READERS: tuple[Reader, ...] = (
    shards.READER,
    gguf.READER,
    tflite.READER,
    keras.READER,
    safetensors.READER,
    pytorch.READER,
    tensorflow.CHECKPOINT,
    onnx.READER,
    tensorflow.GRAPH,
)
_BY_OWN_SUFFIX = {ending: reader for reader in READERS for ending in reader.own_suffixes}
_SUFFIXES = (*_BY_OWN_SUFFIX, *(ending for reader in READERS for ending in reader.shared_suffixes))
# With these suffixes, an empty file is more often something else than a lost model.
_OFTEN_EMPTY = (".pbtxt", ".bin", ".pth", ".meta", ".index", ".json")
# Nothing else with these suffixes starts with zeros, which an interrupted download leaves.
_NEVER_ZEROED = (".pb", ".pt", ".pth", ".ptl", ".ckpt", ".h5", ".hdf5")
_HEAD = 4096
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|\?xml[^>]*>\s*<error)", re.IGNORECASE)


def has_model_suffix(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES) or shards.layout.is_hub_index(path)


def owner(tree: Tree, path: str) -> str | None:
    """The main path of the multi-file model that a file belongs to, where names alone tell."""
    return next(filter(None, (reader.owner(tree, path) for reader in READERS)), None)


def is_model_folder(tree: Tree, path: str) -> bool:
    return tensorflow.saved_model_file(tree, path) is not None


def read(tree: Tree, path: str, options: ReadOptions) -> Model:
    """Read the model at its main path. Content decides the format."""
    path = tensorflow.saved_model_file(tree, path) or path
    ending = suffix(path)
    certain = ending in _BY_OWN_SUFFIX or any(reader.vouches_for(tree, path) for reader in READERS)
    # With no content to go by, the name decides whether a model was lost.
    plausible = certain or (has_model_suffix(path) and (ending != ".bin" or _named_like_a_model(path)))
    try:
        file = tree.file(path)
    except ReadError as error:
        if certain or (plausible and isinstance(error, PointerError)):
            raise
        raise NotAModelError(error.path, error.cause, error.remedy) from error
    head = file.head(_HEAD)
    if not head:
        lost = certain or (plausible and ending not in _OFTEN_EMPTY)
        raise (ReadError if lost else NotAModelError)(path, "the file is empty")
    if _WEB_PAGE.match(head):
        cause, remedy = "this is an HTML or XML page, not a model", "Download the raw file, not the page about it."
        raise (ReadError if plausible else NotAModelError)(path, cause, remedy)
    reader = next((reader for reader in READERS if reader.sniff(file, head)), None)
    if reader is None and (certain or (ending in _NEVER_ZEROED and not any(head[:8]))):
        raise ReadError(path, f"damaged or not a model: it starts with {head[:8].hex(' ')}, as no known format does")
    if reader is None:
        titles = ", ".join(sorted({reader.title for reader in READERS} - {shards.READER.title}, key=str.lower))
        raise NotAModelError(path, "this is not a model in a format that modelgate reads", f"It reads {titles}.")
    try:
        model = reader.read(tree, file, options)
    except NotAModelError as error:
        if certain:
            raise ReadError(error.path, error.cause) from error
        raise
    except MemoryError as error:
        raise ReadError(path, "its graph or header does not fit in memory", "Check it with more memory.") from error
    shards.layout.require_whole(tree, path)
    return model


def _named_like_a_model(path: str) -> bool:
    return re.search("model|weight|ckpt|checkpoint", posixpath.basename(path), re.IGNORECASE) is not None
