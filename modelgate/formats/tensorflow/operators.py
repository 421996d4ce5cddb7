"""The table of TensorFlow's operators, with the family and traits of each."""

import re
from functools import lru_cache

from modelgate.core.operators import OTHER, Operator, activations, alike, with_traits
from modelgate.core.tables import each

COPIES = "Identity ReadVariableOp DisableCopyOnRead"
UPKEEP = "Assign AssignVariableOp VarIsInitializedOp IsVariableInitialized Save SaveV2 SaveSlices"
_MATMUL = Operator("matrix_product", (1,), transposed_by="transpose_a")
_TABLE = {
    **each("Conv Conv2D Conv3D QuantizedConv2D", Operator("convolution", (1,), channel_axes=(-1,))),
    **each("_FusedConv2D", Operator("convolution", (1,), (2,), channel_axes=(-1,))),
    **each("FusedPadConv2D", Operator("convolution", (2,), channel_axes=(-1,))),
    **each("FusedResizeAndPadConv2D", Operator("convolution", (3,), channel_axes=(-1,))),
    **each("DepthwiseConv2dNative", Operator("convolution", (1,), channel_axes=(-2, -1))),
    **each("_FusedDepthwiseConv2dNative", Operator("convolution", (1,), (2,), channel_axes=(-2, -1))),
    **each(
        "Conv2DBackpropInput Conv3DBackpropInput Conv3DBackpropInputV2",
        Operator("transposed_convolution", (1,), data=2, channel_axes=(-1,)),
    ),
    "DepthwiseConv2dNativeBackpropInput": Operator("transposed_convolution", (1,), data=2, channel_axes=(-2, -1)),
    # These compute a kernel's gradient, so the kernel is their output.
    **each(
        "Conv2DBackpropFilter Conv3DBackpropFilter Conv3DBackpropFilterV2",
        Operator("transposed_convolution", data=2, channel_axes=(-1,)),
    ),
    "DepthwiseConv2dNativeBackpropFilter": Operator("transposed_convolution", data=2, channel_axes=(-2, -1)),
    **each("MatMul SparseMatMul QuantizedMatMul", _MATMUL),
    **each("BatchMatMul BatchMatMulV2 BatchMatMulV3", _MATMUL._replace(transposed_by="adj_x")),
    "_FusedMatMul": _MATMUL._replace(biases=(2,)),
    **each("Einsum XlaEinsum", Operator("einsum", (1,))),
    **each("BlockLSTM BlockLSTMV2", Operator("recurrent", (4,), (8,), data=1)),
    "LSTMBlockCell": Operator("recurrent", (3,), (7,)),
    "GRUBlockCell": Operator("recurrent", (2, 3), (4, 5)),
    **alike(
        "arithmetic",
        "Add AddV2=Add Sub Mul RealDiv Maximum Minimum Pow SquaredDifference Greater GreaterEqual Less LessEqual Equal "
        "NotEqual Reciprocal Square Rsqrt Log Neg AddN AssignAdd AssignSub RsqrtGrad Dilation2D",
    ),
    "BiasAdd": Operator("arithmetic", biases=(1,), like="BiasAdd"),
    **alike("pooling", "AvgPool MaxPool AvgPoolGrad MaxPoolGrad"),
    **each("AvgPool3D MaxPool3D MaxPoolV2 MaxPoolWithArgmax", Operator("pooling")),
    **alike("reduction", "Mean Sum ArgMax ArgMin BiasAddGrad L2Loss"),
    **each("Max Min Prod All Any", Operator("reduction")),
    **alike("softmax", "Softmax"),
    "LogSoftmax": Operator("softmax"),
    **activations("Relu Relu6 LeakyRelu=leaky_relu Elu Selu Sigmoid Tanh Softplus Softsign"),
    **each(
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 BatchNormWithGlobalNormalization LRN",
        Operator("normalization"),
    ),
    **each("Gather GatherV2 ResourceGather", Operator("lookup", (0,), data=1)),
    **each(
        "QuantizeV2 Dequantize Requantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 "
        "FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
        Operator("quantization"),
    ),
    **each("BatchFunction TPUPartitionedCall PartitionedCall StatefulPartitionedCall", Operator("call")),
    **each("If StatelessIf Case StatelessCase", Operator("branch")),
    **each("While StatelessWhile", Operator("loop")),
    **each(
        "XlaCallModule XlaConv XlaConvV2 XlaDot XlaDotV2 TRTEngineOp CudnnRNN CudnnRNNV2 CudnnRNNV3 CudnnRNNBackprop "
        "CudnnRNNBackpropV2 CudnnRNNBackpropV3 BlockLSTMGrad BlockLSTMGradV2 LSTMBlockCellGrad GRUBlockCellGrad "
        "SparseTensorDenseMatMul SparseMatrixMatMul SparseMatrixSparseMatMul UniformQuantizedDot "
        "UniformQuantizedDotHybrid UniformQuantizedConvolution UniformQuantizedConvolutionHybrid "
        "Conv2DBackpropInputV2 Conv2DBackpropFilterV2 QuantizedConv2DPerChannel QuantizedConv2DAndRelu "
        "QuantizedConv2DAndRequantize QuantizedConv2DAndReluAndRequantize QuantizedConv2DWithBias "
        "QuantizedConv2DWithBiasAndRelu QuantizedConv2DWithBiasAndRequantize "
        "QuantizedConv2DWithBiasAndReluAndRequantize QuantizedConv2DWithBiasSumAndRelu "
        "QuantizedConv2DWithBiasSumAndReluAndRequantize QuantizedConv2DWithBiasSignedSumAndReluAndRequantize "
        "QuantizedDepthwiseConv2D QuantizedDepthwiseConv2DWithBias QuantizedDepthwiseConv2DWithBiasAndRelu "
        "QuantizedDepthwiseConv2DWithBiasAndReluAndRequantize QuantizedMatMulWithBias QuantizedMatMulWithBiasAndRelu "
        "QuantizedMatMulWithBiasAndRequantize QuantizedMatMulWithBiasAndDequantize "
        "QuantizedMatMulWithBiasAndReluAndRequantize",
        Operator("opaque"),
    ),
}
OPERATORS = with_traits(
    _TABLE,
    {
        "copies": COPIES,
        "casts": "Cast",
        "transposes": "Transpose",
        "reshapes": "Reshape ExpandDims Squeeze Enter",
        "constant": "Const",
        "reads_shape": "Shape ShapeN Size Rank PlaceholderWithDefault",
        "upkeep": f"{UPKEEP} AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp",
        "plain_call": "PartitionedCall StatefulPartitionedCall",
        "enters_loop": "Enter RefEnter",
        "back_edge": "NextIteration RefNextIteration",
        "backend": "TRTEngineOp",
        "compiled": "XlaCallModule TRTEngineOp",
        "hides_weights": "TRTEngineOp",
        "debug": "Print PrintV2 CheckNumerics CheckNumericsV2 DebugIdentity DebugIdentityV2 DebugIdentityV3 "
        "DebugNanCount DebugNumericSummary DebugNumericSummaryV2 DebugGradientIdentity DebugGradientRefIdentity "
        "AudioSummary AudioSummaryV2 HistogramSummary ImageSummary ScalarSummary TensorSummary TensorSummaryV2 "
        "WriteSummary WriteAudioSummary WriteGraphSummary WriteHistogramSummary WriteImageSummary WriteRawProtoSummary "
        "WriteScalarSummary",
        "writes_files": "WriteFile Save SaveSlices SaveV2 SaveDataset SaveDatasetV2 DatasetToTFRecord",
        "callback": "PyFunc PyFuncStateless EagerPyFunc",
        "dropout": "RandomUniform StatelessRandomUniform StatelessRandomUniformV2",
        "batch_norm": "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
        "keeps_average": "Assign AssignSub AssignVariableOp AssignSubVariableOp",
    },
)
# Not `*BackpropInput`, which is also the transposed convolution, nor `StopGradient`, which passes its input on.
_GRADIENTS = (
    r".+Grad(V\d|With\w+|Boxes|Image)?|.+BackpropFilter(V2)?|CudnnRNNBackprop(V\d)?|BroadcastGradientArgs"
    r"|(Symbolic|FakeQuant\w+)Gradient"
)
_UPDATES = r"(Resource)?(Sparse)?Apply(Ada|AddSign|CenteredRMS|Ftrl|Gradient|KerasMom|Momentum|PowerSign|Proximal|RMS)"


@lru_cache(4096)
def describe(op_type: str) -> Operator:
    row = OPERATORS.get(op_type, OTHER)
    if "Apply" in op_type and re.match(_UPDATES, op_type):
        return row.having("update")
    may_be_gradient = len(op_type) < 256 and ("Grad" in op_type or "Backprop" in op_type)
    return row.having("gradient") if may_be_gradient and re.fullmatch(_GRADIENTS, op_type) else row
