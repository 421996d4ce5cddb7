"""This module tells where a TFLite model computes in integers and where in floats, by its stored types alone."""

from modelgate.core.dialect import Precision
from modelgate.core.dtypes import is_float, is_integer
from modelgate.core.model import Graph, Tensor

# Conversions, control flow, what only relabels a tensor, and the box decoding that ends every quantized detector.
_NO_COMPUTE = frozenset(
    "QUANTIZE DEQUANTIZE DENSIFY RESHAPE SQUEEZE EXPAND_DIMS SHAPE RANK IF WHILE STABLEHLO_COMPOSITE "
    "TFLite_Detection_PostProcess NumericVerify".split()
)


def classify(graph: Graph, found: Precision) -> None:
    def quantized(tensor: Tensor) -> bool:
        return tensor.quantization is not None and is_integer(tensor.dtype)

    for op in graph.ops:
        if op.type in _NO_COMPUTE:
            continue
        inputs, outputs = ([graph.tensor(key) for key in side if key is not None] for side in (op.inputs, op.outputs))
        takes_floats = any(is_float(tensor.dtype) and not tensor.weight for tensor in inputs)
        if takes_floats and any(quantized(tensor) and tensor.weight for tensor in inputs):
            found.hybrid.append(op)
        elif takes_floats or any(is_float(tensor.dtype) for tensor in outputs):
            found.floating.append(op)
        elif any(quantized(tensor) and not tensor.weight for tensor in inputs):
            found.integer.append(op)
