"""The row for the registry: how these files are recognised, and what the format can have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Layout, Reader
from modelgate.formats.shards.layout import Numbered
from modelgate.sources.files import File
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model


class _Parts(Layout):
    def owner(self, tree: Tree, path: str) -> str | None:
        part = Numbered.of(path) if path.endswith(".gguf") else None
        if part is None:
            return None
        first = part.path(1)
        neighbours = (Numbered.of(join(parent(path), name)) for name in tree.names(parent(path)))
        return first if tree.kind(first) or any(other and other.path(1) == first for other in neighbours) else None


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.gguf.model import read

    return read(tree, file)


_REMEDIES = Remedies(
    to_float16="convert with --outtype f16",
    to_int8="use llama-quantize with Q8_0",
    cut_overhead="most of it is usually the tokenizer, which a runtime needs",
    add_metadata="add it as a key, with gguf-new-metadata or in the converter",
)
_HEADLINE = {"general.architecture": "architecture", "bits_per_weight": "bits per weight"}
_FORMAT = Format(
    "gguf",
    remedies=_REMEDIES,
    headline=_HEADLINE,
    holds_its_config=True,
    version_title="gguf",
    narrows_kernels_only=True,
    derived_metadata=("bits_per_weight",),
)
GGUF = Reader("GGUF", (_FORMAT,), lambda file, head: head.startswith(b"GGUF"), _read, (".gguf",), layout=_Parts())
