"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from modelgate.core.dialect import Runtime
from modelgate.core.format import Format
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Reader
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

_START = rb"(\xef\xbb\xbf)?\s*tree\r*\n?(version=v\d|num_class=\d)"


def _sniff(file: File, head: bytes) -> bool:
    return b"tree" in head[:16] and re.match(_START, head) is not None


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.common.trees import booster
    from modelgate.formats.lightgbm import model

    return model.read(file.path, booster.whole(file)).model(file, "lightgbm")


LIGHTGBM = Reader(
    "LightGBM",
    (Format("lightgbm", runtime=Runtime("LightGBM", "lightgbm", "lightgbm", "modelgate.formats.lightgbm.driver")),),
    _sniff,
    _read,
    shared_suffixes=(".lgb", ".lgbm"),
    never_empty=(".lgb", ".lgbm"),
    never_zeroed=(".lgb", ".lgbm"),
    everyday_start=_START,
)
