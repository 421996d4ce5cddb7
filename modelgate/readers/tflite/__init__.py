"""TFLite (LiteRT) flatbuffers."""

from __future__ import annotations

from modelgate.core.model import Model, ReadOptions
from modelgate.readers.reader import Reader
from modelgate.sources.tree import File, Tree


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.readers.tflite.model import read

    return read(tree, file, options)


READER = Reader("TFLite", (".tflite",), (".lite", ".bin"), lambda file, head: head[4:8] == b"TFL3", _read)
