"""Operators that have a faster form: batch normalization that is not fused, and the slower data layout."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from modelgate.analysis import operators
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.model import Dialect
from modelgate.core.results.advise import Advice
from modelgate.profiling.nodes import Node
from modelgate.profiling.profile import Subject

NAME = "operations"
_BATCH_NORM_SCOPE = re.compile(r"batch_?norm", re.IGNORECASE)
_SPELT_OUT = frozenset({"Mul", "Rsqrt", "BatchNormWithGlobalNormalization"})
_LAYOUT_CHANGES = ((0, 3, 1, 2), (0, 2, 3, 1))
# One at each end of the model is how an NHWC interface is kept.
_EXPECTED_TRANSPOSES = 2


def advise(about: Subject, notes: list[str]) -> Iterator[Advice]:
    model = about.analysis.model
    if not model.graphs:
        raise NotApplicableError(f"a {model.format} file has no graph")
    nodes = [node for node in about.inventory.nodes if node.op]
    if model.dialect == "tensorflow":
        spelt_out = [node for node in nodes if _is_spelt_out_batch_norm(node)]
        remedy = "build it with fused=True to get FusedBatchNorm, or fold it into the layer before it for inference"
        yield from _advice("unfused-batch-norm", spelt_out, "batch normalization runs as separate arithmetic", remedy)
        remedy = "use data_format NCHW, unless they run in float16 on tensor cores"
        yield from _advice("data-layout", list(filter(_is_nhwc_on_gpu, nodes)), "the layout is NHWC on a GPU", remedy)
    if model.dialect == "onnx":
        turns = [n for n in nodes if n.op and n.type == "Transpose" and n.op.attributes.get("perm") in _LAYOUT_CHANGES]
        if len(turns) > _EXPECTED_TRANSPOSES and "Conv" in model.op_counts:
            remedy = "export in NCHW throughout, as with tf2onnx's --inputs-as-nchw"
            yield from _advice("data-layout", turns, "tensors are turned between NHWC and NCHW", remedy)
    foldable = [node for node in nodes if _is_foldable(model.dialect, node)]
    remedy = "fold it into the convolution's weights; export in evaluation mode, with constant folding"
    yield from _advice("foldable-batch-norm", foldable, "batch normalization follows a convolution", remedy)


def _advice(subject: str, nodes: Sequence[Node], message: str, remedy: str) -> Iterator[Advice]:
    if nodes:
        yield Advice(NAME, subject, f"{message}, at {display.listing([node.name for node in nodes], 2)}", remedy)


def _is_spelt_out_batch_norm(node: Node) -> bool:
    # A fused one still updates its moving averages, and starts its variables, with arithmetic of its own.
    aside = any(word in node.name for word in ("AssignMovingAvg", "Initializer", "gradients"))
    return node.type in _SPELT_OUT and not aside and bool(_BATCH_NORM_SCOPE.search(node.name))


def _is_nhwc_on_gpu(node: Node) -> bool:
    assert node.op
    on_gpu = "gpu" in (node.device or node.op.details.notes.get("device", "")).lower()
    # A bias add has the attribute too, but is as quick in either layout.
    return on_gpu and not node.type.startswith("BiasAdd") and node.op.attributes.get("data_format") == "NHWC"


def _is_foldable(dialect: Dialect | None, node: Node) -> bool:
    if not (node.graph and node.op and (node.type == "BatchNormalization" or node.type.startswith("FusedBatchNorm"))):
        return False
    if "Grad" in node.type or node.op.attributes.get("is_training") or node.op.attributes.get("training_mode"):
        return False
    op = node.op
    # The convolution's bias may lie between.
    for _ in range(2):
        key = op.inputs[0] if op.inputs else None
        if key is None or key not in node.graph.producers or len(node.graph.consumers[key]) > 1:
            return False
        op = node.graph.producers[key]
        if op.type != "BiasAdd":
            break
    return operators.describe(dialect, op).family == "convolution"
