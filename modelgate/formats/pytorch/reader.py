"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

import posixpath
import re
from typing import TYPE_CHECKING

from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.pytorch.magic import LEGACY_KEYS, LEGACY_MAGIC
from modelgate.formats.reader import Layout, Reader
from modelgate.sources.files import File
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

_SUFFIXES = (".pt", ".pth", ".ckpt", ".ptl", ".bin", ".pth.tar", ".pt.tar", ".jit", ".torchscript")
_PICKLES = (".pkl", ".pickle")
_MODEL_NAME = r"((diffusion_)?pytorch_model|adapter_model)([.-].*)?\.bin|model\.(pt|pth)"
_FIRST_MEMBER = rb"(?s)PK\x03\x04.{26}[^\0]*/(data\.pkl|data/\d|\.data/|version|byteorder|code/)"
_ANY_PICKLE = rb"\x80[\2-\5]|\(*c[\w.]+\n[\w.]+\n"
_TAIL = 2**16


def _sniff(file: File, head: bytes) -> bool:
    if re.match(_FIRST_MEMBER, head) or re.match(LEGACY_MAGIC, head) or re.match(LEGACY_KEYS, head):
        return True
    # Most files with a pickle's own suffix are data, which is not worth parsing.
    if file.path.lower().endswith(_PICKLES):
        return bool(re.match(_ANY_PICKLE, head)) and b"torch._utils" in file.head(_TAIL)
    if not file.path.lower().endswith(_SUFFIXES):
        return False
    if re.match(_ANY_PICKLE, head) or (head.startswith(b"PK\3\4") and suffix(file.path) != ".bin"):
        return True
    # An archive with a damaged start still ends with its directory.
    tail = file.tail(_TAIL)
    return b"PK\5\6" in tail[-22:] and (b"/data.pkl" in tail or b"/data/" in tail) and b"/version" in tail


class _Names(Layout):
    def is_certain(self, tree: Tree, path: str) -> bool:
        return re.fullmatch(_MODEL_NAME, posixpath.basename(path)) is not None


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.pytorch.model import read

    return read(file)


_REMEDIES = Remedies(
    drop_optimizer="save the model's state_dict alone",
    cut_overhead="save a state_dict of cloned tensors, or use safetensors",
)
PYTORCH = Reader(
    "PyTorch",
    (Format("pytorch", remedies=_REMEDIES, loaded_by="torch"),),
    _sniff,
    _read,
    shared_suffixes=_SUFFIXES + _PICKLES,
    layout=_Names(),
    never_empty=(".pt", ".jit", ".torchscript", ".ckpt", ".ptl", ".pth.tar", ".pt.tar"),
    never_zeroed=(".pt", ".jit", ".torchscript", ".pth", ".ptl", ".ckpt"),
)
