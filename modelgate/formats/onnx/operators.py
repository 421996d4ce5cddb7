"""ONNX's operators, and those that ONNX Runtime adds."""

import re
from functools import lru_cache

from modelgate.core.operators import OTHER, Operator, activations, alike, with_traits
from modelgate.core.tables import each

_MS = "com.microsoft::"
_CONV = Operator("convolution", (1,), (2,), channel_axes=(0,))
_QUANTIZED_CONV = Operator("convolution", (3,), (8,), channel_axes=(0,))
_GEMM = Operator("matrix_product", (1,), (2,), transposed_by="transA")
_MATMUL = _GEMM._replace(biases=())

_TABLE = {
    "Conv": _CONV,
    "ConvInteger": _CONV._replace(biases=()),
    "DeformConv": _CONV._replace(biases=(3,)),
    "QLinearConv": _QUANTIZED_CONV,
    "ConvTranspose": Operator("transposed_convolution", (1,), (2,), channel_axes=(0,)),
    "Gemm": _GEMM,
    **each("MatMul MatMulInteger", _MATMUL),
    "QLinearMatMul": Operator("matrix_product", (3,)),
    "Einsum": Operator("einsum", (1,)),
    **each("LSTM GRU RNN", Operator("recurrent", (1, 2), (3,))),
    "Attention": Operator("attention"),
    **alike(
        "arithmetic",
        "Add Sub Mul Div=RealDiv Pow Max=AddN Min=AddN Sum=AddN Greater GreaterOrEqual=GreaterEqual Less "
        "LessOrEqual=LessEqual Equal Reciprocal Log Neg",
    ),
    **alike("pooling", "AveragePool=AvgPool MaxPool LpPool=AvgPool GlobalAveragePool=Mean"),
    **each("GlobalMaxPool GlobalLpPool", Operator("pooling")),
    **alike("reduction", "ReduceMean=Mean ReduceSum=Sum ArgMax ArgMin"),
    **each("ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSumExp", Operator("reduction")),
    **alike("softmax", "Softmax"),
    "LogSoftmax": Operator("softmax"),
    **activations(
        "Relu LeakyRelu=leaky_relu PRelu Elu Selu Celu Gelu Mish Swish Sigmoid HardSigmoid=hard_sigmoid "
        "HardSwish=hard_swish Tanh Softplus Softsign"
    ),
    **each("Clip ThresholdedRelu", Operator("activation")),
    **each(
        "BatchNormalization InstanceNormalization LayerNormalization GroupNormalization RMSNormalization LRN "
        "SimplifiedLayerNormalization",
        Operator("normalization"),
    ),
    "Gather": Operator("lookup", (0,), data=1),
    **each("QuantizeLinear DequantizeLinear DynamicQuantizeLinear", Operator("quantization")),
    "If": Operator("branch"),
    **each("Loop Scan SequenceMap", Operator("loop")),
    **each("GroupedMatMul LinearAttention CausalConvWithState", Operator("opaque")),
    **each("LinearClassifier LinearRegressor SVMClassifier SVMRegressor", Operator("opaque"), "ai.onnx.ml::"),
    **each("FusedConv", _CONV, _MS),
    **each("QLinearConv", _QUANTIZED_CONV, _MS),
    **each("FusedGemm", _GEMM, _MS),
    **each("FusedMatMul TransposeMatMul MatMulInteger16 MatMulBnb4", _MATMUL, _MS),
    **each("QGemm", _GEMM._replace(kernels=(3,), biases=(6,)), _MS),
    **each("MatMulNBits", Operator("matrix_product", (1,), (5,)), _MS),
    **each("DynamicQuantizeMatMul", Operator("matrix_product", (1,), (4,)), _MS),
    **each("MatMulIntegerToFloat", Operator("matrix_product", (1,), (6,)), _MS),
    **each("DynamicQuantizeLSTM", Operator("recurrent", (1, 2), (3,)), _MS),
    **each("Attention QAttention", Operator("attention", (1,), (2,)), _MS),
    **each("MultiHeadAttention GroupQueryAttention", Operator("attention"), _MS),
    **alike("arithmetic", "QLinearAdd=Add QLinearMul=Mul", _MS),
    **alike("pooling", "QLinearAveragePool=AvgPool QLinearGlobalAveragePool=Mean", _MS),
    **alike("softmax", "QLinearSoftmax=Softmax", _MS),
    **activations("Gelu", _MS),
    **each("QuickGelu QLinearSigmoid QLinearLeakyRelu", Operator("activation"), _MS),
    **each("BiasGelu FastGelu", Operator("activation", biases=(1,), activation="gelu"), _MS),
    **each(
        "SkipLayerNormalization SkipSimplifiedLayerNormalization EmbedLayerNormalization GroupNorm",
        Operator("normalization"),
        _MS,
    ),
    **each("GatherBlockQuantized", Operator("lookup", (0,), data=1), _MS),
    **each("QuantizeLinear DequantizeLinear", Operator("quantization"), _MS),
    **each("EPContext", Operator("opaque"), _MS),
}
_CLASSICAL = "LinearClassifier LinearRegressor SVMClassifier SVMRegressor"
TREES = frozenset(f"ai.onnx.ml::TreeEnsemble{task}" for task in ("", "Classifier", "Regressor"))
OPERATORS = with_traits(
    _TABLE,
    {
        "copies": "Identity",
        "casts": "Cast CastLike",
        "transposes": "Transpose",
        "reshapes": "Reshape Squeeze Unsqueeze",
        "reads_shape": "Shape Size",
        "backend": f"{_MS}EPContext",
        "compiled": f"{_MS}EPContext",
        "hides_weights": " ".join([f"{_MS}EPContext", *(f"ai.onnx.ml::{name}" for name in _CLASSICAL.split())]),
        "update": " ".join(f"ai.onnx.preview.training::{name}" for name in ("Adam", "Adagrad", "Momentum")),
        "gradient": "ai.onnx.preview.training::Gradient",
        "dropout": "Dropout",
        "batch_norm": "BatchNormalization",
    },
)


@lru_cache(4096)
def describe(op_type: str) -> Operator:
    """Returns what an operator type does, also for the training and Python operators that appear in any domain."""
    row, name = OPERATORS.get(op_type, OTHER), op_type.rpartition("::")[2][:256]
    if name in ("PyFunc", "PyFuncStateless", "EagerPyFunc", "PythonOp", "PyOp"):
        return row.having("callback")
    if op_type.startswith(_MS) and re.fullmatch(r"\w+Optimizer(V\d)?", name):
        return row.having("update")
    is_gradient = "Grad" in name and re.fullmatch(r".+Grad(V\d)?|BroadcastGradientArgs", name)
    return row.having("gradient") if is_gradient else row
