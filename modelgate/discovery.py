"""Which model a file belongs to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from modelgate import readers
from modelgate.core.errors import MissingFileError, ReadError
from modelgate.core.model import ReadOptions
from modelgate.sources.paths import ancestors, join, parent, relative, suffix
from modelgate.sources.tree import Tree

# What commits mostly touch, and exporters never write weights to.
_NEVER_DATA = re.compile(r"\.(c|cc|cfg|cpp|css|go|h|html|ini|ipynb|java|js|json|kt|lock|md|py|rs|rst|sh|toml|ts|ya?ml)")


def is_source_file(path: str) -> bool:
    return _NEVER_DATA.fullmatch(suffix(path)) is not None


def names_its_data(path: str) -> bool:
    """Whether it is a model that names its data files inside itself."""
    return suffix(path) in (".onnx", ".tflite")


def main_path(tree: Tree, path: str) -> str:
    return readers.owner(tree, path) or path


def main_paths(tree: Tree, path: str) -> list[str]:
    """Like `main_path`, but for a data file too, which several models can share."""
    owner = readers.owner(tree, path)
    return [owner] if owner else list(data_owners(tree, [path])) or [path]


def found_model(tree: Tree, path: str) -> str | None:
    """The main path of the model that a file may be part of, by its name. Reading it will tell."""
    if owner := readers.owner(tree, path):
        return owner
    return path if readers.has_model_suffix(path) and tree.kind(path) in ("file", "other") else None


def data_owners(tree: Tree, paths: Iterable[str]) -> Iterator[str]:
    """The models that keep data in these files, present or deleted. Only reading them can tell."""
    by_folder: dict[str, set[str]] = {}
    for path in paths:
        if not names_its_data(path) and not is_source_file(path):
            for folder in ancestors(parent(path)):
                by_folder.setdefault(folder, set()).add(path)
                if relative(folder, ".") in (".", None):
                    break
    for folder, nearby in by_folder.items():
        models = [join(folder, name) for name in tree.names(folder) if names_its_data(name)]
        wanted = {path for path in nearby if _may_be_data(tree, path)} if models else set()
        yield from (model for model in models if wanted and _stores_data_in(tree, model, wanted))


def _may_be_data(tree: Tree, path: str) -> bool:
    if not tree.is_file(path) or not readers.has_model_suffix(path):
        return tree.kind(path) != "folder"
    file = tree.stored(path)
    try:
        return not any(reader.sniff(file, file.head(4096)) for reader in readers.READERS)
    except ReadError:
        return True


def _stores_data_in(tree: Tree, model: str, paths: set[str]) -> bool:
    try:
        return not paths.isdisjoint(readers.read(tree, model, ReadOptions()).files)
    except ReadError as error:
        # Its data file may be the very thing that is missing or damaged.
        return error.path in paths or (isinstance(error, MissingFileError) and error.missing in paths)
