"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core.dtypes import IMAGES
from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.protobuf import wire
from modelgate.formats.common.protobuf.peek import Peek
from modelgate.formats.coreml.kinds import FIRST_KIND
from modelgate.formats.coreml.layout import Package, is_manifest
from modelgate.formats.reader import Reader
from modelgate.sources.files import File
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.dialect import Dialect
    from modelgate.core.model import Model


def _sniff(file: File, head: bytes) -> bool:
    """Says whether a file is Core ML: a version, as ONNX has, then a description, then a field of a high number."""
    if head[:1] != b"\x08" or suffix(file.path) == ".mlmodel":
        return is_manifest(file.path) or head[:1] == b"\x08"
    numbers = [field.number for field in Peek.of(file).fields if field.wire_type == wire.LENGTH]
    return len(numbers) == 2 and numbers[0] == 2 and numbers[1] >= FIRST_KIND


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.coreml import model

    return (model.read_package if is_manifest(file.path) else model.read)(tree, file, options)


def _dialect(model: Model) -> Dialect:
    from modelgate.formats.coreml.dialect import CoreMl

    return CoreMl(model)


_FORMAT = Format(
    "coreml",
    _dialect,
    frozenset({"signatures"}),
    Remedies(
        to_float16="convert with compute_precision=coremltools.precision.FLOAT16",
        to_int8="use coremltools.optimize.coreml.linear_quantize_weights or palettize_weights",
        cut_overhead="convert it again, which drops the blobs that nothing uses",
        add_metadata="set the model's license, author or user_defined_metadata before saving",
    ),
    dotted_names=False,
    ties_weights=False,
    version_title="specification",
    derived_metadata=("minimum_os",),
    headline={"minimum_os": "needs"},
    narrows_kernels_only=True,
    stands_for={
        "int32": ("int64",),
        **dict.fromkeys(("float16", "float64"), ("float32",)),
        **dict.fromkeys(IMAGES, ("float32", "float16", "uint8", "int8")),
    },
    feeds_by_name=True,
)
COREML = Reader("Core ML", (_FORMAT,), _sniff, _read, (".mlmodel",), layout=Package())
