"""A server's config as a model of its own, where no model that is read goes with it, as for Triton's ensembles."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from modelgate.core.errors import NotAModelError, PointerError, ReadError
from modelgate.core.format import Format
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Reader
from modelgate.releases.registry import RELEASES
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

_HEAD = 4096
# A licence may fill the first pages of a config.
_CONFIG_HEAD = 2**16
_BY_NAME = {release.manifest.name: release.manifest for release in RELEASES if release.manifest}


def reader(others: Sequence[Reader]) -> Reader:
    """Returns the row for the registry, given the readers of models."""
    formats = tuple(Format(manifest.format) for manifest in _BY_NAME.values())
    return Reader(None, formats, _sniff, partial(_read, others), may_be_named=is_named)


def is_named(path: str) -> bool:
    return posixpath.basename(path) in _BY_NAME


def _sniff(file: File, head: bytes) -> bool:
    return is_named(file.path) and _BY_NAME[posixpath.basename(file.path)].sniff(file.head(_CONFIG_HEAD))


def _read(readers: Sequence[Reader], tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.core.model import Model

    if not stands_alone(readers, tree, file.path):
        raise NotAModelError(file.path, "it is checked with the model that it describes", "Name that model.")
    return Model(file.path, _BY_NAME[posixpath.basename(file.path)].format, {file.path: file.size}, ())


def stands_alone(readers: Sequence[Reader], tree: Tree, path: str) -> bool:
    """Says whether a file is a server's config, and no model that one of these readers takes goes with it."""
    try:
        if not _sniff(tree.file(path), b""):
            return False
    except ReadError:
        return False
    return not any(_is_read(readers, tree, model) for model in _BY_NAME[posixpath.basename(path)].models(tree, path))


def _is_read(readers: Sequence[Reader], tree: Tree, main: str) -> bool:
    readers = [reader for reader in readers if reader.title]
    path = next(filter(None, (reader.layout.main_file(tree, main) for reader in readers)), main)
    try:
        file = tree.file(path)
    except ReadError as error:
        # A pointer stands for a model that is checked once it is fetched.
        return isinstance(error, PointerError) and any(
            path.endswith(reader.own_suffixes + reader.shared_suffixes) for reader in readers
        )
    head = file.head(_HEAD)
    return any(reader.sniff(file, head) for reader in readers)
