"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from modelgate.core.dialect import Runtime
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Reader, is_called_model
from modelgate.sources.files import File
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

# `save_config` writes a learner too, whose first key is `generic_param`.
_LEARNER = rb'"learner"\s*:\s*\{\s*"(attributes|feature_names|gradient_booster|learner_model_param)"'
_JSON = rb'(\xef\xbb\xbf)?\s*\{\s*(("version"\s*:\s*\[[\d,\s]*\]\s*,\s*)?%b|"Config"\s*:\s*\{\s*"learner")' % _LEARNER
_UBJSON = rb"\{(L\0{7}|[iU])(\x07learner\{(?!.{9}generic_param)|\x06Config\{L\0{7}\x07learner)"
# What `dump_model` writes, as JSON and as text.
_DUMP = rb'\s*\[\s*"?\s*\{\s*\\?"(nodeid|bias)\\?"\s*:\s*(0,|\[)|booster\[0\]:\r?\n(0:|bias:)'
_TEXT_START = b"%b|%b" % (_JSON, _DUMP)


def _sniff(file: File, head: bytes) -> bool:
    if head[:1] == b"{" and (re.match(_UBJSON, head, re.DOTALL) or _is_cut_early(file, head)):
        return True
    return head.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"[", b"b") and re.match(_TEXT_START, head) is not None


def _is_cut_early(file: File, head: bytes) -> bool:
    return suffix(file.path) == ".ubj" and b"{L\0\0\0\0\0\0\0\x07learner{".startswith(head)


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    if re.match(_DUMP, file.head(4096)):
        # A dump is also kept on purpose, to be read or converted, so only a model's name makes it a mistake.
        error = ReadError if is_called_model(file.path) else NotAModelError
        cause = "this is the output of XGBoost's dump_model, which describes trees and cannot be loaded"
        raise error(file.path, cause, "Write the model with save_model.")
    from modelgate.formats.common.trees import booster
    from modelgate.formats.xgboost import model

    return model.read(file.path, booster.whole(file)).model(file, "xgboost")


_REMEDIES = Remedies(
    cut_overhead="save it as .ubj, which is smaller than JSON",
    add_metadata="call booster.set_attr(key=value) before saving",
)
XGBOOST = Reader(
    "XGBoost",
    (
        Format(
            "xgboost",
            remedies=_REMEDIES,
            runtime=Runtime("XGBoost", "xgboost", "xgboost", "modelgate.formats.xgboost.driver"),
        ),
    ),
    _sniff,
    _read,
    shared_suffixes=(".ubj", ".bst", ".xgb"),
    never_empty=(".ubj", ".xgb"),
    never_zeroed=(".ubj", ".xgb"),
    everyday_start=_TEXT_START,
)
