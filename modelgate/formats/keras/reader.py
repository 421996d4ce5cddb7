"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

import posixpath
import re
from typing import TYPE_CHECKING

from modelgate.core.errors import LineEndingsError
from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Layout, Reader
from modelgate.sources.files import File
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

_HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
# The magic number has both line endings, so that any conversion shows.
_HDF5_AS_TEXT = rb"\x89HDF\r*\n\x1a\r*\n"
_FIRST_MEMBER = rb"(?s)PK\x03\x04.{26}(metadata\.json.*keras_version|model\.weights\.h5)"


def _sniff(file: File, head: bytes) -> bool:
    is_archive = re.match(_FIRST_MEMBER, head) or (head.startswith(b"PK\3\4") and suffix(file.path) == ".keras")
    return bool(re.match(_HDF5_AS_TEXT, head) or is_archive)


class _Names(Layout):
    def is_certain(self, tree: Tree, path: str) -> bool:
        return path.endswith(".weights.h5") or posixpath.basename(path) == "tf_model.h5"


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.keras.model import read

    head = file.head(16)
    if re.match(_HDF5_AS_TEXT, head) and not head.startswith(_HDF5_MAGIC):
        raise LineEndingsError(file.path)
    return read(file, is_archive=not head.startswith(_HDF5_MAGIC))


_REMEDIES = Remedies(
    # Keras 3's save_weights keeps the optimizer too.
    drop_optimizer="save a copy of the model that was never compiled",
    cut_overhead="export the model for inference, or save the weights alone",
    add_metadata="add it as a root attribute of the .h5, or to metadata.json in the .keras",
)
_FORMAT = Format("keras", remedies=_REMEDIES, headline={"keras_version": "Keras"})
_HDF5 = (".h5", ".hdf5", ".hd5")
KERAS = Reader(
    "Keras",
    formats=(_FORMAT,),
    sniff=_sniff,
    read=_read,
    own_suffixes=(".keras",),
    shared_suffixes=_HDF5,
    layout=_Names(),
    never_empty=_HDF5,
    never_zeroed=_HDF5,
)
