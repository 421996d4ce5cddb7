"""What `torch.save` and `torch.jit.save` write."""

from __future__ import annotations

import posixpath
import re

from modelgate.core.model import Model, ReadOptions
from modelgate.readers.reader import Reader
from modelgate.sources.paths import suffix
from modelgate.sources.tree import File, Tree

_SUFFIXES = (".pt", ".pth", ".ckpt", ".ptl", ".bin", ".pth.tar", ".pt.tar")
_MODEL_NAME = re.compile(r"((diffusion_)?pytorch_model|adapter_model)([.-].*)?\.bin|model\.(pt|pth)")
_FIRST_MEMBER = re.compile(rb"PK\x03\x04.{26}[^\0]*/(data\.pkl|data/\d|\.data/|version|byteorder|code/)", re.DOTALL)
# torch.save's magic number as protocols 0 and 1 spell it, and as the later ones do.
LEGACY_MAGIC = re.compile(rb"L119547037146038801333356L|\x80[\2-\5](\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19", re.S)
# The keys of the third pickle, which tell a legacy file whose magic number is damaged.
LEGACY_KEYS = re.compile(rb".{0,60}protocol_version.{0,20}little_endian", re.DOTALL)
_ANY_PICKLE = re.compile(rb"\x80[\2-\5]|\(*c[\w.]+\n[\w.]+\n")
_TAIL = 2**16


def _sniff(file: File, head: bytes) -> bool:
    if _FIRST_MEMBER.match(head) or LEGACY_MAGIC.match(head) or LEGACY_KEYS.match(head):
        return True
    if not file.path.lower().endswith(_SUFFIXES):
        return False
    if _ANY_PICKLE.match(head) or (head.startswith(b"PK\3\4") and suffix(file.path) != ".bin"):
        return True
    # An archive with a damaged start still ends with its directory.
    tail = file.read(max(file.size - _TAIL, 0), min(file.size, _TAIL))
    return b"PK\5\6" in tail[-22:] and (b"/data.pkl" in tail or b"/data/" in tail) and b"/version" in tail


def _vouches_for(tree: Tree, path: str) -> bool:
    return _MODEL_NAME.fullmatch(posixpath.basename(path)) is not None


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.readers.pytorch.model import read

    return read(file)


READER = Reader("PyTorch", (), _SUFFIXES, _sniff, _read, vouches_for=_vouches_for)
