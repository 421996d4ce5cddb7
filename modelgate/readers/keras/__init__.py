"""Keras: `.keras` archives, `.weights.h5` and legacy `.h5`."""

from __future__ import annotations

import posixpath
import re

from modelgate.core.model import Model, ReadOptions
from modelgate.readers.reader import Reader
from modelgate.sources.paths import suffix
from modelgate.sources.tree import File, Tree

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_FIRST_MEMBER = re.compile(rb"PK\x03\x04.{26}(metadata\.json.*keras_version|model\.weights\.h5)", re.DOTALL)


def _sniff(file: File, head: bytes) -> bool:
    is_archive = _FIRST_MEMBER.match(head) or (head.startswith(b"PK\3\4") and suffix(file.path) == ".keras")
    return head.startswith(HDF5_MAGIC) or bool(is_archive)


def _vouches_for(tree: Tree, path: str) -> bool:
    return path.endswith(".weights.h5") or posixpath.basename(path) == "tf_model.h5"


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.readers.keras.model import read

    return read(file)


READER = Reader("Keras", (".keras",), (".h5", ".hdf5"), _sniff, _read, vouches_for=_vouches_for)
