"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Reader
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

_MAGIC = b"CBM1"
_JSON = (
    rb'(\xef\xbb\xbf)?\s*\{\s*("ctr_data"\s*:\s*\{|"features_info"\s*:\s*\{\s*"(categorical_features|float_features|ctrs)"'
    rb'|"oblivious_trees"\s*:\s*\[|"model_info"\s*:\s*\{\s*"catboost_version_info")'
)


def _sniff(file: File, head: bytes) -> bool:
    return head.startswith(_MAGIC) or (b"{" in head[:16] and re.match(_JSON, head) is not None)


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.catboost import binary, text
    from modelgate.formats.common.trees import booster

    content = booster.whole(file)
    read = binary.read if content.startswith(_MAGIC) else text.read
    return read(file.path, content).model(file, "catboost")


_REMEDIES = Remedies(
    cut_overhead="save it as .cbm, which is smaller than JSON",
    add_metadata="set model.get_metadata()[key] before saving",
)
CATBOOST = Reader(
    "CatBoost",
    (Format("catboost", remedies=_REMEDIES),),
    _sniff,
    _read,
    shared_suffixes=(".cbm", ".cb"),
    never_empty=(".cbm",),
    never_zeroed=(".cbm",),
    everyday_start=_JSON,
)
