"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.common.pickles.names import COMPRESSED_START, PICKLES
from modelgate.formats.reader import Reader
from modelgate.sources.files import File
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

_BARE_PICKLE = rb"\x80[\2-\5]|[(}\]]*(dp\d+\n|lp\d+\n|c[\w.]+\n)"
_ZIP = b"PK\3\4"


def _sniff(file: File, head: bytes) -> bool:
    if head.startswith(_ZIP):
        return suffix(file.path) == ".skops" or (suffix(file.path) != ".zip" and _is_skops(file, head))
    is_named = file.path.lower().endswith(PICKLES)
    if not (re.match(_BARE_PICKLE, head) or (is_named and re.match(COMPRESSED_START, head))):
        return False
    from modelgate.formats.sklearn import pickled

    return pickled.names_an_estimator(file, looks_throughout=is_named)


def _is_skops(file: File, head: bytes) -> bool:
    return re.match(rb"(?s).{30}(\d+\.np[yz]|[\da-f-]{36}\.bin|schema\.json)", head) is not None and (
        b"schema.jsonPK\5\6" in file.tail(64)
    )


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    if file.head(4) == _ZIP:
        from modelgate.formats.sklearn import skops

        return skops.read(file)
    from modelgate.formats.sklearn import pickled

    return pickled.read(file)


_REMEDIES = Remedies(cut_overhead="pass compress=3 to joblib.dump")
SKLEARN = Reader("scikit-learn", (Format("sklearn", remedies=_REMEDIES),), _sniff, _read, (".skops",), PICKLES)
