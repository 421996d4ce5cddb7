"""The torch.export row of the format registry: how its files are recognised, and what they can contain."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Reader
from modelgate.sources.files import File
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.dialect import Dialect
    from modelgate.core.model import Model

_FIRST_MEMBER = (
    rb"(?s)PK\x03\x04.{26}([^\0/]*/(archive_format|data/(weights|constants|aotinductor|sample_inputs)/|models/\w+\.json)"
    rb"|serialized_)"
)


def _sniff(file: File, head: bytes) -> bool:
    return bool(re.match(_FIRST_MEMBER, head)) or (suffix(file.path) == ".pt2" and head.startswith(b"PK\3\4"))


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.torch_export.model import read

    return read(file, options)


def _dialect(model: Model) -> Dialect:
    from modelgate.formats.torch_export.dialect import TorchExport

    return TorchExport(model)


_FORMAT = Format(
    "torch-export",
    _dialect,
    frozenset({"signatures"}),
    Remedies(
        to_float16="call model.half() before exporting",
        to_int8="quantize with torchao before exporting",
        cut_overhead="set the program's example_inputs to None before saving",
        add_metadata="save it with extra_files",
    ),
    version_title="schema",
    default_opset="aten",
    headline={"torch_version": "from PyTorch"},
)
TORCH_EXPORT = Reader("torch.export", (_FORMAT,), _sniff, _read, (".pt2",))
