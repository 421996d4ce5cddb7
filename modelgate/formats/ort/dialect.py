"""ONNX's operators, as the runtime has already fused them."""

from __future__ import annotations

from collections.abc import Mapping

from modelgate.core.activations import Probe
from modelgate.core.model import Graph
from modelgate.formats.onnx.dialect import Onnx
from modelgate.formats.onnx.probe import OnnxProbe


class _OutputsOnly(OnnxProbe):
    def unobservable(self, graph: Graph) -> Mapping[str, str]:
        reason = "the runtime shows only the outputs of an ORT file; use the ONNX model that it was made from"
        return dict.fromkeys((op.name for op in graph.ops), reason)


class Ort(Onnx):
    def probe(self) -> Probe:
        return _OutputsOnly(self.model)
