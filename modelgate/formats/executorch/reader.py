"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Layout, Reader
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.dialect import Dialect
    from modelgate.core.model import Model


def _sniff(file: File, head: bytes) -> bool:
    return (head[4:6] == b"ET" and head[6:8].isdigit()) or head[4:10] == b"FT01FH"


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.executorch.model import read

    return read(tree, file, options)


def _dialect(model: Model) -> Dialect:
    from modelgate.formats.executorch.dialect import ExecuTorch

    return ExecuTorch(model)


class _DataFiles(Layout):
    names_data = (".pte",)
    data_suffixes = (".ptd",)


_FORMAT = Format(
    "executorch",
    _dialect,
    frozenset({"signatures"}),
    Remedies(
        to_float16="call model.half() before exporting",
        to_int8="quantize with the backend's quantizer, such as XNNPACKQuantizer, before lowering",
        cut_overhead="lower more of it to one backend, and emit no stack traces",
        add_metadata="pass it to to_edge in constant_methods",
    ),
    derived_metadata=("backends",),
    headline={"backends": "needs"},
    narrows_kernels_only=True,
)
EXECUTORCH = Reader(
    "ExecuTorch", (_FORMAT,), _sniff, _read, (".pte",), (".ptd",), _DataFiles(), never_empty=(".ptd",), is_embedded=True
)
