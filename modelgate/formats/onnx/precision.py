"""Where an ONNX model computes in integers and where in floats, by its wiring and stored types alone."""

from modelgate.analysis.graph import wiring
from modelgate.core.dialect import Precision
from modelgate.core.dtypes import is_float
from modelgate.core.model import Graph, Model, Op, TensorKey

_QUANTIZE = ("QuantizeLinear", "com.microsoft::QuantizeLinear")
_DEQUANTIZE = ("DequantizeLinear", "com.microsoft::DequantizeLinear")
_NO_COMPUTE = frozenset("Identity Reshape Flatten Squeeze Unsqueeze Shape Size If Loop Scan".split())
_PRODUCTS = ("Conv", "ConvTranspose", "MatMul", "Gemm")
_HYBRID = frozenset(
    f"com.microsoft::{name}"
    for name in "DynamicQuantizeMatMul DynamicQuantizeLSTM MatMulIntegerToFloat MatMulNBits MatMulBnb4 MatMulFpQ4 "
    "QAttention QMoE".split()
)
_GIVES_NO_FLOAT = frozenset(
    "Shape Size ArgMax ArgMin NonZero NonMaxSuppression Equal Greater GreaterOrEqual Less LessOrEqual IsNaN IsInf "
    "DynamicQuantizeLinear".split()
).union(_QUANTIZE)
# TensorProto's codes for float32, float16, float64 and bfloat16.
_FLOAT_CODES = (1, 10, 11, 16)


def may_be_quantized(model: Model) -> bool:
    return any(kind in _HYBRID or "uantizeLinear" in kind or "QLinear" in kind for kind in model.op_counts)


def classify(graph: Graph, found: Precision) -> None:
    floats = _float_activations(graph)

    def made_by(key: TensorKey | None, kinds: tuple[str, ...]) -> bool:
        return key is not None and key in graph.producers and graph.producers[key].type in kinds

    def is_quantized_next(op: Op) -> bool:
        return any(user.type in _QUANTIZE for user in wiring.readers(graph, op))

    # A runtime fuses DequantizeLinear, an operator, perhaps a Relu or a Clip, and QuantizeLinear into one kernel.
    def is_fused(op: Op) -> bool:
        if not all(made_by(key, _DEQUANTIZE) for key in op.inputs if key in floats):
            return False
        if op.type in _PRODUCTS:
            return all(made_by(key, _DEQUANTIZE) for key in op.inputs[:2])
        clips = (user for user in wiring.readers(graph, op) if user.type in ("Relu", "Clip"))
        return is_quantized_next(op) or any(map(is_quantized_next, clips))

    for op in graph.ops:
        if op.type in _HYBRID:
            found.hybrid.append(op)
        elif op.type in ("MatMulInteger", "ConvInteger"):
            is_dynamic = any(made_by(key, ("DynamicQuantizeLinear",)) for key in op.inputs)
            (found.hybrid if is_dynamic else found.integer).append(op)
        elif "QLinear" in op.type or op.type == "com.microsoft::QGemm":
            found.integer.append(op)
        elif floats.isdisjoint(op.inputs) or op.type in _NO_COMPUTE or "uantizeLinear" in op.type or op.calls:
            continue
        elif is_fused(op):
            found.integer.append(op)
        elif op.type in _PRODUCTS and any(made_by(key, _DEQUANTIZE) for key in set(op.inputs[:2]) - floats):
            found.hybrid.append(op)
        elif not (op.type in ("Relu", "Clip") and is_quantized_next(op)):
            found.floating.append(op)


def _float_activations(graph: Graph) -> set[TensorKey | None]:
    """Returns the float tensors that are computed from the model's inputs, which leaves out dequantized weights."""
    pending = [(key, is_float(graph.tensor(key).dtype)) for key in graph.inputs]
    seen = set(pending)
    for key, floating in pending:
        for op in graph.consumers.get(key, ()):
            if op.type == "Cast":
                gives_floats = op.attributes.get("to") in _FLOAT_CODES
            elif op.type in _GIVES_NO_FLOAT or "QLinear" in op.type or op.type.endswith(("Integer", "QGemm")):
                gives_floats = False
            else:
                table = graph.tensor(op.inputs[0] or "") if op.type == "Gather" and op.inputs else None
                looks_up = table is not None and table.weight is not None and is_float(table.dtype)
                gives_floats = floating or looks_up or op.type in _DEQUANTIZE or op.type in _HYBRID
            new = {(output, gives_floats) for output in op.outputs if output is not None} - seen
            seen |= new
            pending += new
    return {key for key, floating in seen if floating}
