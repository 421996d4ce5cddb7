"""TFLite (LiteRT) flatbuffers."""

from __future__ import annotations

from modelgate.files.tree import File, Tree
from modelgate.model import Model, ReadOptions
from modelgate.readers.reader import Reader


def _read(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.readers.tflite.model import read

    return read(tree, file, options)


READER = Reader("TFLite", (".tflite",), (".lite", ".bin"), lambda file, head: head[4:8] == b"TFL3", _read)
