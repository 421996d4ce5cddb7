"""The safetensors row of the format registry: how its files are recognised, and what they can contain."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core import limits
from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Reader
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model


def _sniff(file: File, head: bytes) -> bool:
    """True if the file starts with a header length and then JSON, since the format has no magic number."""
    opens = b"".join(head[8:].split(maxsplit=2)[:2]).startswith((b'{"', b"{}"))
    return opens and (int.from_bytes(head[:8], "little") <= limits.JSON_BYTES or file.path.endswith(".safetensors"))


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.safetensors.model import read

    return read(file)


_FORMAT = Format("safetensors", remedies=Remedies(add_metadata="pass it in `metadata=` when saving"), loaded_by="torch")
SAFETENSORS = Reader("safetensors", (_FORMAT,), _sniff, _read, (".safetensors",), (".sft",))
