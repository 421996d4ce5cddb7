"""Git LFS pointers."""

from __future__ import annotations

import re
from typing import NamedTuple

MAX_SIZE = 1024
_POINTER = re.compile(
    rb"version https?://(?:git-lfs\.github\.com/spec/v1|hawser\.github\.com/spec/v1|git-media\.io/v/2)\r?\n"
    rb"(?:.*\n)*?oid sha256:([0-9a-f]{64})\r?\n(?:.*\n)*?size (\d+)"
)


class Pointer(NamedTuple):
    oid: str
    size: int


def parse(content: bytes) -> Pointer | None:
    match = _POINTER.match(content)
    return Pointer(match[1].decode(), int(match[2])) if match else None
