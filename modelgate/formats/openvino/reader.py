"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.openvino.layout import XmlAndBin, sniff
from modelgate.formats.reader import Reader
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.dialect import Dialect
    from modelgate.core.model import Model


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.openvino.model import read

    return read(tree, file)


def _dialect(model: Model) -> Dialect:
    from modelgate.formats.openvino.dialect import OpenVino

    return OpenVino(model)


_FORMAT = Format(
    "openvino",
    _dialect,
    frozenset({"opsets"}),
    Remedies(
        to_float16="save it with compress_to_fp16=True",
        to_int8="use nncf.compress_weights or nncf.quantize",
        cut_overhead="save it again with openvino.save_model, which writes equal constants once",
        add_metadata="set it with model.set_rt_info before saving",
    ),
    ties_weights=False,
    version_title="IR",
    default_opset="openvino",
    headline={"Runtime_version": "from OpenVINO"},
    feeds_by_name=True,
)
OPENVINO = Reader("OpenVINO IR", (_FORMAT,), sniff, _read, layout=XmlAndBin())
