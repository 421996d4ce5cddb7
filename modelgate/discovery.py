"""Which model a file belongs to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from modelgate import readers
from modelgate.errors import LfsPointerError, NotAModelError, ReadError
from modelgate.files.tree import Tree, ancestors, join, parent, relative, suffix
from modelgate.model import ReadOptions

# Models that name their data files inside themselves.
_NAMES_ITS_DATA = (".onnx", ".tflite")
# What commits mostly touch, and exporters never write weights to.
_NEVER_DATA = re.compile(r"\.(c|cc|cfg|cpp|css|go|h|html|ini|ipynb|java|js|json|kt|lock|md|py|rs|rst|sh|toml|ts|ya?ml)")


def is_source_file(path: str) -> bool:
    return _NEVER_DATA.fullmatch(suffix(path)) is not None


def main_path(tree: Tree, path: str) -> str:
    return readers.owner(tree, path) or path


def found_model(tree: Tree, path: str) -> str | None:
    """The main path of the model that a file may be part of, by its name. Reading it will tell."""
    if owner := readers.owner(tree, path):
        return owner
    return path if readers.has_model_suffix(path) and tree.kind(path) in ("file", "other") else None


def data_owners(tree: Tree, paths: Iterable[str]) -> Iterator[str]:
    """The models that may keep data in these files, present or deleted. Only reading them can tell."""
    by_folder: dict[str, set[str]] = {}
    for path in paths:
        if suffix(path) not in _NAMES_ITS_DATA and not is_source_file(path):
            for folder in ancestors(parent(path)):
                by_folder.setdefault(folder, set()).add(path)
                if relative(folder, ".") in (".", None):
                    break
    for folder, wanted in by_folder.items():
        for name in tree.names(folder):
            if suffix(name) in _NAMES_ITS_DATA and _stores_data_in(tree, join(folder, name), wanted):
                yield join(folder, name)


def _stores_data_in(tree: Tree, model: str, paths: set[str]) -> bool:
    try:
        return not paths.isdisjoint(readers.read(tree, model, ReadOptions()).files)
    except (NotAModelError, LfsPointerError) as error:
        return error.path in paths
    except ReadError as error:
        # Its data file may be the very thing that is missing or damaged.
        return any(path == error.path or f" {path} " in error.cause for path in paths)
