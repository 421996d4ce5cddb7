"""TensorFlow graphs, MetaGraphs, SavedModels and checkpoints."""

from __future__ import annotations

from modelgate.core.errors import ReadError
from modelgate.core.model import Model, ReadOptions
from modelgate.readers.reader import Reader
from modelgate.readers.tensorflow import layout, sniff
from modelgate.readers.tensorflow.layout import saved_model_file
from modelgate.sources.tree import File, Tree

__all__ = ["CHECKPOINT", "GRAPH", "saved_model_file"]


def _read_graph(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.readers.tensorflow.model import read_graph_file

    return read_graph_file(tree, file, options)


def _read_checkpoint(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.readers.tensorflow.model import read_checkpoint

    if not file.path.endswith(layout.INDEX):
        remedy = "modelgate reads V2 checkpoints, by their .index file: restore this one and save it again."
        raise ReadError(file.path, "this is a V1 checkpoint, or an index that was renamed", remedy)
    return read_checkpoint(tree, file)


GRAPH = Reader(
    "TensorFlow",
    (),
    (".pb", ".pbtxt", ".meta", ".graphdef"),
    lambda file, head: sniff.message_name(file, head) is not None,
    _read_graph,
    layout.owner,
    layout.is_certainly_a_model,
)
CHECKPOINT = Reader("TensorFlow", (), (layout.INDEX,), sniff.is_index, _read_checkpoint)
