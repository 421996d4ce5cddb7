"""The TensorFlow row of the format registry: how its files are recognised, and what they can contain."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core.errors import NotAModelError
from modelgate.core.format import Format, Remedies
from modelgate.core.read_options import ReadOptions
from modelgate.formats.reader import Reader
from modelgate.formats.tensorflow import layout, sniff
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.dialect import Dialect
    from modelgate.core.model import Model


def _read_graph(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.tensorflow.model import read_graph_file

    return read_graph_file(tree, file, options)


def _read_checkpoint(tree: Tree, file: File, options: ReadOptions) -> Model:
    from modelgate.formats.tensorflow.model import read_checkpoint

    if not file.path.endswith(layout.INDEX):
        remedy = "modelgate reads V2 checkpoints, by their .index file: restore this one and save it again."
        raise NotAModelError(file.path, "this is a V1 checkpoint, or an index that was renamed", remedy)
    return read_checkpoint(tree, file)


def _dialect(model: Model) -> Dialect:
    from modelgate.formats.tensorflow.dialect import TensorFlow

    return TensorFlow(model)


_GRAPHDEF = Format(
    "graphdef",
    _dialect,
    frozenset({"checkpoint"}),
    Remedies(cut_overhead="prune the graph to its outputs, and save it as binary without _output_shapes"),
    dotted_names=False,
    feeds_by_name=True,
)
_METAGRAPH = _GRAPHDEF._replace(
    name="metagraph",
    capabilities=frozenset({"checkpoint", "signatures"}),
    remedies=Remedies(cut_overhead="freeze the graph and prune it to its outputs"),
    headline={"tensorflow_version": "TensorFlow"},
    kept_for_training=True,
)
_SAVEDMODEL = _METAGRAPH._replace(
    name="savedmodel",
    remedies=Remedies(
        drop_optimizer="export the model without its optimizer",
        cut_overhead="export only the serving signature, or convert to TFLite or ONNX",
    ),
    kept_for_training=False,
)
TENSORFLOW = Reader(
    "TensorFlow",
    (_GRAPHDEF, _METAGRAPH, _SAVEDMODEL),
    lambda file, head: sniff.message_name(file, head) is not None,
    _read_graph,
    shared_suffixes=(".pb", ".pbtxt", ".meta", ".graphdef"),
    layout=layout.TensorFlowLayout(),
    never_empty=(".pb", ".graphdef"),
    never_zeroed=(".pb",),
)
_CHECKPOINT = Format("checkpoint", dotted_names=False, ties_weights=False)
CHECKPOINT = Reader("TensorFlow", (_CHECKPOINT,), sniff.is_index, _read_checkpoint, (), (layout.INDEX,))
