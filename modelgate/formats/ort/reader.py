"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Reader
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.dialect import Dialect
    from modelgate.core.model import Model


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.ort.model import read

    return read(tree, file)


def _dialect(model: Model) -> Dialect:
    from modelgate.formats.ort.dialect import Ort

    return Ort(model)


_FORMAT = Format(
    "ort",
    _dialect,
    frozenset({"opsets", "ir_version"}),
    Remedies(
        to_float16="convert the ONNX model to float16 first",
        to_int8="quantize the ONNX model first, with onnxruntime.quantization",
        cut_overhead="shorten the names in the ONNX model, and convert it with --optimization_style Fixed",
        add_metadata="add it to the ONNX model's metadata_props before converting it",
    ),
    version_title="IR",
    default_opset="ai.onnx",
    headline={"producer_name": "from", "ort_version": "ORT format"},
    loaded_by="onnxruntime",
    feeds_by_name=True,
)
ORT = Reader("ORT", (_FORMAT,), lambda file, head: head[4:8] == b"ORTM", _read, (".ort",), is_embedded=True)
