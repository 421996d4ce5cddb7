"""The TFLite row of the format registry: how its files are recognised, and what they can contain."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Layout, Reader
from modelgate.formats.tflite import devices
from modelgate.formats.tflite.names import own_name
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.dialect import Dialect
    from modelgate.core.model import Model


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.tflite.model import read

    return read(tree, file, options)


def _dialect(model: Model) -> Dialect:
    from modelgate.formats.tflite.dialect import Tflite

    return Tflite(model)


class _ExternalBuffers(Layout):
    names_data = (".tflite",)


_FORMAT = Format(
    "tflite",
    _dialect,
    frozenset({"signatures", "op_versions", "runtime_version", "flex"}),
    Remedies(
        to_float16="convert with Optimize.DEFAULT and target_spec.supported_types = [tf.float16]",
        to_int8="convert with Optimize.DEFAULT",
        cut_overhead="drop the names with TFLite's strip_strings tool, unless callers use names or signatures",
        add_metadata="add it as a metadata entry, or to the TFLite model metadata",
    ),
    own_name,
    dotted_names=False,
    version_title="tflite",
    headline={"min_runtime_version": "needs runtime"},
    devices=devices,
)
TFLITE = Reader(
    "TFLite",
    (_FORMAT,),
    lambda file, head: head[4:8] == b"TFL3",
    _read,
    (".tflite",),
    (".lite", ".tfl", ".litert", ".bin"),
    _ExternalBuffers(),
    never_empty=(".lite", ".tfl", ".litert"),
    is_embedded=True,
)
