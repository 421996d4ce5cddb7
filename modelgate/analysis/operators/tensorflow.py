"""TensorFlow's operators."""

from __future__ import annotations

from modelgate.analysis.operators.operator import Operator, alike, each

OPERATORS = {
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
    **each(
        "MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 SparseMatMul QuantizedMatMul", Operator("matrix_product", (1,))
    ),
    "_FusedMatMul": Operator("matrix_product", (1,), (2,)),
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
    **each("Relu Relu6 LeakyRelu Elu Selu Sigmoid Tanh Softplus Softsign", Operator("activation")),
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
