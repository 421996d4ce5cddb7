"""Operands for TensorFlow's operators. A tuple is an input that takes several tensors."""

import numpy as np

from tests.formats.draws import Stored, call


def int64(values):
    return Stored(np.asarray(values, "int64"))


def texts(*shape):
    return np.full(shape, b"12", object)


def padding(d):
    return d.pick("SAME", "VALID")


def steps(d, count=2, low=1, high=3):
    return [1, *d.sizes(count, low, high), 1]


def convolution(d):
    margins = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *d.sizes(4, 0, 2), 0, 0]}
    options = d.pick({"strides": steps(d)}, {"strides": [1] * 4, "dilations": steps(d, high=2)})
    return call(d.image(), d.floats(*d.sizes(2, 1, 3), d.c, d.e), **options, **d.pick(margins, {"padding": padding(d)}))


def pool(d, count=2):
    x = d.floats(d.a, *d.sizes(count, 5, 9), d.c)
    return call(x, ksize=steps(d, count), strides=steps(d, count), padding=padding(d))


def strided_slice(d):
    count = d.number(1, d.rank)
    masks = {f"{name}_mask": d.pick(0, d.number(0, 2**count - 1)) for name in ("begin", "end", "new_axis")}
    special = d.pick("ellipsis_mask", "shrink_axis_mask")
    return call(d.x, *d.bounds(count), **masks, **{special: d.pick(0, 1 << d.number(0, count - 1))})


def diagonals(d):
    return d.pick(0, [0], 1, -1, [-1, 1], [1, 2], [-2, -1], [1, 1])


def diagonal_matrix(d):
    band = diagonals(d)
    rows = [np.ptp(band) + 1] if np.ptp(band) else []
    return call(d.floats(*d.shape, *rows, 3), band, *d.pick([-1, -1], [6, -1], [-1, 6], [3, 6]), 0.0)


def square(d, *batch):
    return np.broadcast_to(np.eye(d.b, dtype="float32"), [*batch, d.b, d.b])


def sparse(d):
    """Returns the indices, the values and the shape of a matrix with a diagonal."""
    return np.stack([np.arange(d.a)] * 2, 1), d.floats(d.a), int64([4, 4 + d.b])


def sparse_set(d):
    return sparse(d)[0], d.integers(d.a), sparse(d)[2]


def segments(d):
    return np.sort(d.indices(d.a, d.shape[0]))


def boxes(d):
    return d.floats(d.a, 4), d.floats(d.a), d.b, 0.5


def lstm_weights(d):
    return d.floats(d.c + d.e, 4 * d.e), *[d.floats(d.e)] * 3, d.floats(4 * d.e)


def cudnn(d, *lengths, projected=None, time_major=None):
    """A projection narrows the output and the hidden state, but not the cell's."""
    mode = "lstm" if projected else d.pick("lstm", "gru", "rnn_tanh")
    leading = [(1 + d.yes) * d.number(1, 2), d.a][:: -1 if time_major is False else 1]
    x = d.floats(*[d.b, d.a][:: -1 if time_major is False else 1], d.c)
    options = {"rnn_mode": mode, "direction": "bidirectional" if d.yes else "unidirectional"}
    states = d.floats(*leading, projected or d.e + 4), d.floats(*leading, d.e + 4)
    return call(x, *states, d.floats(9), *lengths, num_proj=projected, time_major=time_major, **options)


def fused(x, kernel, width, *more, **options):
    bias = np.ones(width, "float32")
    return call(x, kernel, (bias,), *more, fused_ops=["BiasAdd", "Relu"], **options)


def volume_gradient(d):
    x, kernel = d.floats(d.a, 3, 4, 5, d.c), d.floats(1, 2, 3, d.c, d.e)
    return call(x, kernel, d.floats(d.a, 2, 2, 3, d.e), strides=[1, 2, 2, 2, 1], padding="SAME")


def logits(d):
    return d.floats(4, d.a, 3), [4] * d.a


def quantized(array, dtype="quint8"):
    return array.astype([(dtype, "i4" if dtype == "qint32" else "u1")])


SEED, RANGE = [1, 2], (-1.0, 1.0)
KEY = Stored(np.ones(1, "uint64")), Stored(np.ones(2, "uint64")), 1
ARITHMETIC = {
    "Abs Acos Acosh Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e Ceil Cos Cosh Digamma Elu Erf Erfc "
    "Erfinv Exp Expm1 Floor Inv IsFinite IsInf IsNan LeakyRelu Lgamma Log Log1p Ndtri Neg Reciprocal Relu Relu6 Rint "
    "Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square Tan Tanh LogSoftmax Softmax L2Loss "
    "RandomShuffle FakeQuantWithMinMaxArgs": lambda d: call(d.x),
    "Angle ComplexAbs Conj Imag Real": lambda d: call(d.like("complex64")),
    "Invert PopulationCount": lambda d: call(d.like("int32")),
    "LogicalNot": lambda d: call(d.like("bool")),
    "Add AddV2 Div Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual Maximum Minimum Mod Mul NotEqual "
    "SquaredDifference Sub TruncateDiv TruncateMod": lambda d: call(*d.pair()),
    "Atan2 Complex DivNoNan Igamma Igammac MulNoNan NextAfter Polygamma Pow RealDiv Xdivy Xlog1py Xlogy Zeta": (
        lambda d: call(*d.pair("float32"))
    ),
    "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift": lambda d: call(*d.pair("int32")),
    "LogicalAnd LogicalOr": lambda d: call(*d.pair("bool")),
    "ApproximateEqual InvGrad SoftplusGrad": lambda d: call(d.x, d.x),
    "Betainc ClipByValue": lambda d: call(d.x, *[d.pick(d.x, 0.5)] * 2),
    "AddN": lambda d: call((d.x,) * d.a),
    "AccumulateNV2": lambda d: call((d.x,) * 2, shape=d.shape),
    "Select": lambda d: call(d.booleans(*d.pick(d.shape, d.shape[:1], [])), d.x, -d.x),
    "SelectV2": lambda d: call(d.booleans(*d.narrower()), *d.pair()),
    "Cast": lambda d: call(d.x, DstT=d.pick("int32", "int64", "bool", "float16", "uint8")),
    "Bucketize": lambda d: call(d.x, boundaries=[0.0, 1.0]),
    "CheckNumerics CheckNumericsV2": lambda d: call(d.x, message=""),
    "Cumsum Cumprod CumulativeLogsumexp": lambda d: call(d.x, d.axis, exclusive=d.flag(), reverse=d.flag()),
    "EuclideanNorm Max Mean Min Prod Sum": lambda d: call(d.x, d.pick(d.axes, d.axis, []), keep_dims=d.yes),
    "All Any": lambda d: call(d.like("bool"), d.axes, keep_dims=d.yes),
    "ArgMax ArgMin": lambda d: call(d.x, d.axis, output_type=d.maybe("int32")),
    "MatMul SparseMatMul": lambda d: call(d.floats(d.b, d.a), d.floats(d.c, d.b), transpose_a=True, transpose_b=True),
    "BatchMatMul": lambda d: call(d.floats(*d.shape, d.a), d.floats(*d.shape[:-1], d.a, d.b)),
    "BatchMatMulV2": lambda d: call(*d.matrices(d.yes, d.a > 2), adj_x=d.yes, adj_y=d.a > 2),
    "BatchMatMulV3": lambda d: call(*d.matrices(), Tout="float32"),
    "Einsum": lambda d: call(tuple((both := d.einsum())[0]), equation=both[1]),
    "Cross": lambda d: call(*[d.floats(*d.shape, 3)] * 2),
    "NthElement": lambda d: call(d.x, 0),
    "TopKV2": lambda d: call(d.x, d.number(1, d.shape[-1])),
    "InTopK": lambda d: call(d.floats(d.a, d.b), d.indices(d.b, d.a), k=1),
    "InTopKV2": lambda d: call(d.floats(d.a, d.b), d.indices(d.b, d.a), 1),
    "LowerBound UpperBound": lambda d: call(d.floats(d.a, d.b), d.floats(d.a, d.c)),
    "SoftmaxCrossEntropyWithLogits": lambda d: call(d.floats(d.a, d.b), d.floats(d.pick(d.a, 1), d.b)),
    "SparseSoftmaxCrossEntropyWithLogits": lambda d: call(d.floats(d.a, d.b), d.indices(d.b, d.a)),
    "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum": lambda d: call(d.x, segments(d)),
    "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum": lambda d: call(
        d.x, d.indices(d.a, *d.shape[: d.number(1, d.rank)]), d.a
    ),
    "SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum": lambda d: call(
        d.x, d.indices(1, d.shape[0]), segments(d), sparse_gradient=d.yes
    ),
    "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments SparseSegmentSumWithNumSegments": (
        lambda d: call(d.x, d.indices(1, d.shape[0]), segments(d), d.a)
    ),
    "SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2": lambda d: call(d.x, [0], [0], d.a),
    "BroadcastGradientArgs BroadcastArgs": lambda d: call(*d.shapes(2)),
    "FakeQuantWithMinMaxVars QuantizeAndDequantizeV2 QuantizeAndDequantizeV4": lambda d: call(d.x, *RANGE),
    "QuantizeAndDequantizeV3": lambda d: call(d.x, *RANGE, 8),
    "FakeQuantWithMinMaxVarsPerChannel": lambda d: call(d.floats(d.a, d.c), [-1.0] * d.c, [1.0] * d.c),
    "QuantizeV2": lambda d: d.pick(
        call(d.x, *RANGE, T="quint8"), call(d.image(3), [-1.0] * 3, [1.0] * 3, T="qint8", axis=3)
    ),
    "Dequantize QuantizedRelu QuantizedRelu6": lambda d: call(quantized(d.x), *RANGE),
    "QuantizedReluX": lambda d: call(quantized(d.x), 0.5, *RANGE),
    "QuantizedBatchNormWithGlobalNormalization": lambda d: call(
        quantized(d.image()), *RANGE, *(quantized(d.floats(d.c)), 1.0, 2.0) * 4, "qint32", 0.1, d.yes
    ),
    "RequantizationRange": lambda d: call(quantized(d.x, "qint32"), *RANGE),
    "QuantizeDownAndShrinkRange": lambda d: call(quantized(d.x, "qint32"), *RANGE, out_type="quint8"),
    "Requantize": lambda d: call(quantized(d.x, "qint32"), *RANGE * 2, out_type="quint8"),
    "QuantizedAdd QuantizedMul": lambda d: call(quantized(d.x), quantized(d.floats(d.shape[-1])), *RANGE * 2),
    "QuantizedBiasAdd": lambda d: call(quantized(d.image()), quantized(d.floats(d.c)), *RANGE * 2, "qint32"),
    "QuantizedInstanceNorm": lambda d: call(quantized(d.image()), *RANGE),
    "QuantizedMatMul": lambda d: call(quantized(d.floats(d.a, d.b)), quantized(d.floats(d.b, d.c)), *RANGE * 2),
}
ARRAYS = {
    "Identity StopGradient PreventGradient Snapshot DeepCopy GuaranteeConst DebugGradientIdentity Shape Size Rank "
    "ZerosLike OnesLike Diag MatrixDiag Where DebugIdentityV2 SerializeTensor TensorSummary": lambda d: call(d.x),
    "Print": lambda d: call(d.x, (d.x,), first_n=0),
    "IdentityN ShapeN": lambda d: call(tuple(d.joinable())),
    "EnsureShape PlaceholderWithDefault": lambda d: call(d.x, shape=[d.maybe(size) for size in d.shape]),
    "Fill": lambda d: call(d.shape, d.floats()),
    "BroadcastTo": lambda d: call(d.floats(*d.narrower()), d.shape),
    "Range": lambda d: call(*d.pick((-d.a, 9, d.b), (9, d.a, -d.b), (0.0, 0.3 * d.a, 0.1), (0.5, 4.0, 0.7))),
    "LinSpace": lambda d: call(0.0, 1.0, d.a),
    "Empty RandomUniform RandomStandardNormal TruncatedNormal": lambda d: call(d.shape, dtype="float32"),
    "RandomUniformInt": lambda d: call(d.shape, 0, 5),
    "ParameterizedTruncatedNormal": lambda d: call(d.shape, 0.0, 1.0, *RANGE),
    "StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal StatelessRandomUniformFullInt": (
        lambda d: call(d.shape, SEED)
    ),
    "StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2 StatelessRandomUniformFullIntV2 "
    "StatelessShuffle": lambda d: call(d.shape, *KEY),
    "StatelessRandomUniformInt": lambda d: call(d.shape, SEED, 0, 5),
    "StatelessRandomUniformIntV2": lambda d: call(d.shape, *KEY, 0, 5),
    "StatelessRandomGetKeyCounter": lambda d: call(SEED),
    "StatelessRandomGetAlg Timestamp OptionalNone": lambda d: call(),
    "RandomGamma RandomPoissonV2": lambda d: call(d.shape, abs(d.floats(d.a, d.b))),
    "Multinomial": lambda d: call(d.floats(d.a, d.b), d.c),
    "StatelessMultinomial": lambda d: call(d.floats(d.a, d.b), d.c, SEED),
    "Reshape": lambda d: call(d.x, d.reshaped()),
    "QuantizedReshape": lambda d: call(quantized(d.x), d.reshaped(), *RANGE),
    "ExpandDims": lambda d: call(d.x, d.pick(d.axis, [d.rank])),
    "Squeeze": lambda d: call(d.squeezable(), axis=d.maybe(d.axes)),
    "Transpose ConjugateTranspose": lambda d: call(d.x, d.order),
    "Concat": lambda d: call(d.axis % d.rank, tuple(d.joinable())),
    "ConcatV2": lambda d: call(tuple(d.joinable()), d.axis),
    "QuantizedConcat": lambda d: call(d.axis % d.rank, (quantized(d.x),) * 2, (-1.0,) * 2, (1.0,) * 2),
    "Pack": lambda d: call((d.x,) * d.a, axis=d.pick(d.axis, d.rank)),
    "ParallelConcat": lambda d: call((d.x[:1],) * d.a, shape=[d.a, *d.shape[1:]]),
    "Unpack": lambda d: call(d.x, num=d.size, axis=d.axis),
    "Split": lambda d: call(d.axis, d.floats(*d.along(d.a * d.b)), num_split=d.a),
    "SplitV": lambda d: call(d.floats(*d.along(d.a + d.b)), [d.a, d.pick(d.b, -1)], d.axis, num_split=2),
    "Slice": lambda d: call(d.x, *d.box()),
    "StridedSlice": strided_slice,
    "TensorStridedSliceUpdate": lambda d: call(d.x, [0], [1], [1], d.x[:1]),
    "Gather": lambda d: call(d.x, d.indices(d.shape[0], *d.narrower())),
    "GatherV2": lambda d: d.pick(
        call(d.x, d.indices(d.size, *d.narrower()), d.axis),
        call(d.floats(d.a, d.b, d.c), d.indices(d.c, d.a, d.e), -1, batch_dims=d.pick(1, -1)),
    ),
    "GatherNd": lambda d: call(d.x, d.places(*d.narrower())),
    "ScatterNd": lambda d: call(d.indices(1, d.a, 1), d.floats(d.a, *d.shape[1:]), d.shape),
    "TensorScatterUpdate TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub": lambda d: call(
        d.x, [[d.shape[0] - 1]], -d.x[:1]
    ),
    "InplaceAdd InplaceSub": lambda d: call(d.x, [0], 0 * d.x[:1]),
    "InplaceUpdate": lambda d: call(d.x, [0], d.x[:1]),
    "SparseToDense": lambda d: call([[0] * d.rank], d.shape, d.floats(1), 0.0),
    "Tile": lambda d: call(d.x, d.sizes(d.rank, 0, 3)),
    "OneHot": lambda d: call(d.like("int32"), d.a, 1.0, 0.0, axis=d.number(-1, d.rank)),
    "DynamicStitch ParallelDynamicStitch": lambda d: call(([2, 0], 1), (d.floats(2, *d.shape[1:]), d.x[0, ...])),
    "DynamicPartition": lambda d: call(d.x, d.indices(2, *d.shape[: d.number(1, d.rank)]), num_partitions=2),
    "ListDiff": lambda d: call(d.integers(6), d.integers(d.a)),
    "InvertPermutation": lambda d: call(d.order),
    "Reverse": lambda d: call(d.x, d.flags(d.rank)),
    "ReverseV2": lambda d: call(d.x, d.axes),
    "ReverseSequence": lambda d: call(d.floats(d.a, *d.shape), [1] * d.a, seq_dim=1),
    "Roll": lambda d: call(d.x, d.a, d.axis),
    "Unique UniqueWithCounts": lambda d: call(d.integers(6)),
    "UniqueV2 UniqueWithCountsV2": lambda d: call(d.x, [d.axis]),
    "UnravelIndex": lambda d: call(d.indices(1, *d.shape[: d.yes]), d.shape),
    "Bitcast": lambda d: call(d.floats(*d.shape, 2), type=d.pick("int8", "int32", "int64")),
    "DataFormatDimMap DataFormatVecPermute": lambda d: call(d.indices(4, 4)),
    "Pad": lambda d: call(d.x, d.margins(d.rank)),
    "PadV2": lambda d: call(d.x, d.margins(d.rank), 1.0),
    "MirrorPad": lambda d: call(d.x, d.margins(d.rank, 1), mode="SYMMETRIC"),
    "SpaceToBatch": lambda d: call(d.floats(d.a, 5, 4, d.c), [[1, 0], [0, 2]], block_size=d.pick(2, 3)),
    "SpaceToBatchND": lambda d: call(d.floats(d.a, 3 * d.b - 1, *d.shape), [d.b], [[1, d.b]]),
    "BatchToSpace": lambda d: call(d.floats(4 * d.a, 5, 4, d.c), d.margins(2), block_size=2),
    "BatchToSpaceND": lambda d: call(d.floats(d.a * d.b, 5, 6, *d.shape), [d.a, d.b], d.margins(2)),
    "SpaceToDepth DepthToSpace": lambda d: call(d.floats(d.a, 6 * d.b, 6, 36), block_size=d.pick(2, 3)),
}
LAYERS = {
    "Conv2D": convolution,
    "Conv": lambda d: call(d.image(), d.floats(2, 3, d.c, d.e), strides=steps(d), padding=padding(d)),
    "Conv3D": lambda d: call(d.image(6, d.c), d.floats(1, 2, 3, d.c, d.e), strides=steps(d, 3), padding=padding(d)),
    "DepthwiseConv2dNative": lambda d: call(
        d.image(), d.floats(2, 3, d.c, d.e), strides=[1, d.b, d.b, 1], padding=padding(d)
    ),
    "Conv2DBackpropInput": lambda d: call(
        d.pick([d.a, 7, 8, d.c], [7, 8]),
        *(d.floats(2, 3, d.c, d.e), d.floats(d.a, 4, 4, d.e)),
        strides=[1, 2, 2, 1],
        padding="SAME",
    ),
    "QuantizedConv2D": lambda d: call(
        *map(quantized, (d.image(), d.floats(2, 3, d.c, d.e))), *RANGE * 2, strides=[1, d.b, d.b, 1], padding=padding(d)
    ),
    "FusedPadConv2D": lambda d: call(
        d.image(), [[0, 0], *d.margins(2), [0, 0]], d.floats(2, 3, d.c, d.e), "REFLECT", steps(d), padding(d)
    ),
    "FusedResizeAndPadConv2D": lambda d: call(
        d.image(), [6, 9], [[0, 0], *d.margins(2), [0, 0]], d.floats(2, 3, d.c, d.e), "REFLECT", steps(d), padding(d)
    ),
    "Dilation2D": lambda d: call(d.image(), d.floats(2, 3, d.c), steps(d), steps(d, high=2), padding(d)),
    "AvgPool MaxPool MaxPoolWithArgmax": pool,
    "AvgPool3D MaxPool3D": lambda d: pool(d, 3),
    "MaxPoolV2": lambda d: call(d.image(), steps(d), steps(d), padding(d)),
    "QuantizedAvgPool QuantizedMaxPool": lambda d: call(quantized(d.image()), *RANGE, steps(d), steps(d), padding(d)),
    "FractionalAvgPool FractionalMaxPool": lambda d: call(
        d.floats(d.a, 6, 11, d.c), [1.0, d.pick(1.2, 1.44), d.pick(1.1, 2.2), 1.0]
    ),
    "ExtractImagePatches": lambda d: call(d.image(), steps(d), steps(d), steps(d, high=2), padding(d)),
    "ExtractVolumePatches": lambda d: call(d.image(6, d.c), steps(d, 3), steps(d, 3), padding(d)),
    "LRN": lambda d: call(d.image()),
    "BiasAdd": lambda d: call(d.floats(d.a, d.c, *d.shape, d.c), d.floats(d.c), data_format=d.pick("NHWC", "NCHW")),
    "BiasAddV1": lambda d: call(d.image(), d.floats(d.c)),
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": lambda d: call(
        d.image(), *[d.floats(d.c)] * 4, is_training=d.yes
    ),
    "FusedBatchNormGradV3": lambda d: call(*[d.image()] * 2, *[d.floats(d.c)] * 4),
    "LSTMBlockCell": lambda d: call(d.floats(d.a, d.c), *[d.floats(d.a, d.e)] * 2, *lstm_weights(d)),
    "LSTMBlockCellGrad": lambda d: call(
        d.floats(d.a, d.c), *[d.floats(d.a, d.e)] * 2, *lstm_weights(d), *[d.floats(d.a, d.e)] * 8, use_peephole=d.yes
    ),
    "BlockLSTM BlockLSTMV2": lambda d: call(
        int64(d.b), d.floats(d.b, d.a, d.c), *[d.floats(d.a, d.e)] * 2, *lstm_weights(d)
    ),
    "BlockLSTMGradV2": lambda d: call(
        int64(d.b),
        d.floats(d.b, d.a, d.c),
        *[d.floats(d.a, d.e)] * 2,
        *lstm_weights(d),
        *[d.floats(d.b, d.a, d.e)] * 9,
        d.yes,
    ),
    "CudnnRNN CudnnRNNV2": cudnn,
    "CudnnRNNV3": lambda d: cudnn(d, [d.b] * d.a, projected=d.maybe(d.e), time_major=d.flag()),
    "GRUBlockCell": lambda d: call(
        *(d.floats(d.a, d.c), d.floats(d.a, d.e), d.floats(d.c + d.e, 2 * d.e), d.floats(d.c + d.e, d.e)),
        *(d.floats(2 * d.e), d.floats(d.e)),
    ),
}
MEDIA = {
    "ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor": lambda d: call(d.image(), d.sizes(2, 1, 12)),
    "QuantizedResizeBilinear": lambda d: call(quantized(d.image()), d.sizes(2, 1, 12), *RANGE),
    "ScaleAndTranslate": lambda d: call(d.image(), d.sizes(2), [1.0, 1.0], [0.0, 0.0]),
    "CropAndResize": lambda d: call(d.image(), d.floats(d.b, 4), d.indices(d.a, d.b), d.sizes(2)),
    "ImageProjectiveTransformV2": lambda d: call(d.image(), d.floats(1, 8), d.sizes(2), "NEAREST"),
    "ImageProjectiveTransformV3": lambda d: call(d.image(), d.floats(1, 8), d.sizes(2), 0.0, "NEAREST"),
    "ExtractGlimpse ExtractGlimpseV2": lambda d: call(d.image(), d.sizes(2), d.floats(d.a, 2)),
    "SampleDistortedBoundingBox": lambda d: call([8, 8, 3], [[[0.0, 0.0, 1.0, 1.0]]]),
    "SampleDistortedBoundingBoxV2": lambda d: call([8, 8, 3], [[[0.0, 0.0, 1.0, 1.0]]], 0.1),
    "NonMaxSuppression NonMaxSuppressionV2": lambda d: call(*boxes(d)),
    "NonMaxSuppressionV3": lambda d: call(*boxes(d), 0.0),
    "NonMaxSuppressionV4": lambda d: call(*boxes(d), 0.0, pad_to_max_output_size=d.yes),
    "NonMaxSuppressionV5": lambda d: call(*boxes(d), 0.0, 0.5, pad_to_max_output_size=d.yes),
    "NonMaxSuppressionWithOverlaps": lambda d: call(d.floats(d.a, d.a), *boxes(d)[1:], 0.0),
    "CombinedNonMaxSuppression": lambda d: call(
        d.floats(d.a, d.b, 1, 4), d.floats(d.a, d.b, d.c), d.e, 6, 0.5, 0.0, pad_per_class=d.yes
    ),
    "AdjustContrastv2 AdjustHue AdjustSaturation": lambda d: call(d.image(3), 0.5),
    "RGBToHSV HSVToRGB": lambda d: call(d.image(3)),
    "DrawBoundingBoxes": lambda d: call(d.image(3), d.floats(d.a, 1, 4)),
    "DrawBoundingBoxesV2": lambda d: call(d.image(3), d.floats(d.a, 1, 4), d.floats(1, 4)),
    "AudioSpectrogram": lambda d: call(d.floats(d.number(4, 40), d.c), window_size=d.number(2, 17), stride=d.b),
    "Mfcc": lambda d: call(abs(d.floats(d.a, d.b, 257)), 16000, dct_coefficient_count=d.c),
    "FFT FFT2D FFT3D IFFT IFFT2D IFFT3D": lambda d: call(d.image().astype("complex64")),
    "RFFT": lambda d: call(d.image(9), d.sizes(1, 1, 9)),
    "RFFT2D": lambda d: call(d.image(9), d.sizes(2, 1, 5)),
    "RFFT3D": lambda d: call(d.image(9), d.sizes(3, 1, 5)),
    "IRFFT": lambda d: call(d.image(9).astype("complex64"), d.sizes(1, 1, 9)),
    "IRFFT2D": lambda d: call(d.image(9).astype("complex64"), d.sizes(2, 1, 5)),
    "IRFFT3D": lambda d: call(d.image(9).astype("complex64"), d.sizes(3, 1, 5)),
    "CTCLoss CTCLossV2": lambda d: call(logits(d)[0], int64([[at, 0] for at in range(d.a)]), [1] * d.a, logits(d)[1]),
    "CTCGreedyDecoder": lambda d: call(*logits(d)),
    "CTCBeamSearchDecoder": lambda d: call(*logits(d), beam_width=4, top_paths=1 + d.yes),
    "AsString": lambda d: call(d.x),
    "DecodeBase64 EncodeBase64 DecodeCompressed StringLength StringLower StringUpper StringStrip StringToNumber": (
        lambda d: call(texts(*d.shape))
    ),
    "RegexFullMatch StaticRegexFullMatch": lambda d: call(texts(*d.shape), "1"),
    "RegexReplace StaticRegexReplace": lambda d: call(texts(*d.shape), "1", "2"),
    "StringToHashBucket StringToHashBucketFast": lambda d: call(texts(*d.shape), 5),
    "StringToHashBucketStrong": lambda d: call(texts(*d.shape), 5, SEED),
    "UnicodeScript": lambda d: call(d.like("int32")),
    "UnicodeTranscode": lambda d: call(texts(*d.shape), "UTF-8", "UTF-8"),
    "ReduceJoin": lambda d: call(texts(*d.shape), d.axes, keep_dims=d.yes),
    "Substr": lambda d: call(texts(d.a, d.b), *[d.indices(2, *d.narrower([d.a, d.b]))] * 2),
    "StringJoin": lambda d: call((texts(), texts(*d.shape), texts())),
    "StringFormat": lambda d: call((d.x,)),
    "DecodeRaw": lambda d: call(texts(*d.shape), "uint8"),
    "DecodeCSV": lambda d: call(texts(*d.shape), ([0],)),
    "ScalarSummary": lambda d: call("tag", d.floats()),
    "HistogramSummary": lambda d: call("tag", d.x),
    "ImageSummary": lambda d: call("tag", d.image(3)),
    "ShardedFilename": lambda d: call("name", 0, 1),
    "ShardedFilespec": lambda d: call("name", 1),
    "AudioSummaryV2": lambda d: call("tag", d.floats(d.a, d.b), 8000.0),
    "DecodeJSONExample": lambda d: call(np.full(d.shape, b"{}", object)),
    "ToBool": lambda d: call(d.x),
}
NUMERICS = {
    "Cholesky MatrixInverse MatrixSquareRoot Lu MatrixDeterminant LogMatrixDeterminant": lambda d: call(
        square(d, *d.shape[1:])
    ),
    "SelfAdjointEigV2": lambda d: call(square(d, *d.shape[1:]), compute_v=d.yes),
    "Svd": lambda d: call(d.floats(*d.shape, d.a), compute_uv=d.yes, full_matrices=d.flag()),
    "Qr": lambda d: call(d.floats(*d.shape, d.a), full_matrices=d.yes),
    "MatrixSolve": lambda d: call(square(d, d.a), d.floats(d.a, d.b, d.c)),
    "MatrixTriangularSolve": lambda d: call(square(d, *d.narrower()), d.floats(*d.narrower(), d.b, d.c)),
    "DiagPart": lambda d: call(d.floats(*d.shape[:2] * 2)),
    "MatrixDiagPart": lambda d: call(d.floats(*d.shape, d.a)),
    "MatrixDiagV2 MatrixDiagV3": diagonal_matrix,
    "MatrixDiagPartV2 MatrixDiagPartV3": lambda d: call(d.floats(*d.shape[1:], *d.sizes(2, 3, 6)), diagonals(d), 0.0),
    "MatrixSetDiag": lambda d: call(square(d, d.a), d.floats(d.a, d.b)),
    "MatrixSetDiagV2 MatrixSetDiagV3": lambda d: call(square(d, d.a), d.floats(d.a, d.b), 0),
    "MatrixBandPart": lambda d: call(d.floats(*d.shape, d.a), 0, -1),
    "UniformCandidateSampler LogUniformCandidateSampler LearnedUnigramCandidateSampler "
    "ThreadUnsafeUnigramCandidateSampler": lambda d: call(np.ones((d.a, d.b), "int64"), d.b, d.c, True, 9),
    "AllCandidateSampler": lambda d: call(np.zeros((d.a, d.b), "int64"), d.b, d.c, True),
    "FixedUnigramCandidateSampler": lambda d: call(np.ones((d.a, d.b), "int64"), d.b, d.c, True, 5, unigrams=[1.0] * 5),
    "ComputeAccidentalHits": lambda d: call(np.ones((d.a, d.b), "int64"), int64([1, 2]), d.b),
    "HistogramFixedWidth": lambda d: call(d.x, [*RANGE], d.a),
    "Bincount DenseBincount": lambda d: call(d.indices(3, *d.shape[:2]), d.a, d.floats(0)),
}
SPARSE = {
    "StringSplit StringSplitV2": lambda d: call(texts(d.a), "1"),
    "SparseCrossHashed": lambda d: call(
        *((each,) for each in (sparse(d)[0], d.integers(d.a, dtype="int64"), sparse(d)[2], texts(4, d.c))),
        *(int64(9), d.yes, int64(SEED)),
    ),
    "SparseAdd": lambda d: call(*sparse(d) * 2, 0.0),
    "SparseSparseMaximum SparseSparseMinimum": lambda d: call(*sparse(d) * 2),
    "SparseSlice": lambda d: call(*sparse(d), int64([0, 1]), int64([2, 2])),
    "SparseConcat": lambda d: call(*((each, each) for each in sparse(d)), concat_dim=d.number(0, 1)),
    "SparseSplit": lambda d: call(int64(1), *sparse(d), num_split=d.c),
    "SparseReshape": lambda d: call(*sparse(d)[::2], int64([2, 2, -1])),
    "SparseReorder SparseSoftmax SerializeSparse SerializeManySparse AddSparseToTensorsMap AddManySparseToTensorsMap": (
        lambda d: call(*sparse(d))
    ),
    "SparseFillEmptyRows": lambda d: call(*sparse(d), 0.0),
    "SparseReduceSum SparseReduceMax": lambda d: call(*sparse(d), d.pick([0], [-1], [0, 1], []), keep_dims=d.yes),
    "SparseTensorDenseAdd SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul": lambda d: call(
        *sparse(d), d.floats(4, 4 + d.b)
    ),
    "SparseTensorDenseMatMul": lambda d: call(*sparse(d), d.floats(d.c, 4), adjoint_a=True, adjoint_b=True),
    "DenseToDenseSetOperation": lambda d: call(*[d.integers(*d.shape, 2)] * 2, "union"),
    "DenseToSparseSetOperation": lambda d: call(d.integers(4, d.c), *sparse_set(d), "union"),
    "SparseToSparseSetOperation": lambda d: call(*sparse_set(d) * 2, "union"),
    "RaggedTensorToTensor": lambda d: call(
        int64(d.pick(-1, [3, -1, *d.shape[1:]], [3, 2, *d.shape[1:]])),
        d.x,
        0.0,
        (int64([0, len(d.x)]),),
        ["ROW_SPLITS"],
    ),
    "RaggedTensorToSparse": lambda d: call((int64([0, len(d.x)]),), d.x),
    "RaggedGather": lambda d: call((int64([0, len(d.x)]),), d.x, d.indices(1, d.a), 1),
    "RaggedRange": lambda d: call(0, d.indices(5, *d.shape[: d.yes]), 1),
    "UnicodeDecode UnicodeDecodeWithOffsets": lambda d: call(texts(d.a), "UTF-8"),
    "UnicodeEncode": lambda d: call(d.indices(99, d.a), int64([0, 1, d.a]), "UTF-8"),
    "StringNGrams": lambda d: call(texts(d.a), int64([0, d.a]), " ", [2], "", "", 0, False),
}
# Only old graphs may hold these.
RETIRED = {
    "AdjustContrast": lambda d: call(d.image(3), 0.5, *RANGE),
    "AudioSummary": lambda d: call("tag", d.floats(d.a, d.b), 8000.0),
    "BatchNormWithGlobalNormalization": lambda d: call(d.image(), *[d.floats(d.c)] * 4, 0.1, d.yes),
    "BatchNormWithGlobalNormalizationGrad": lambda d: call(x := d.image(), *[d.floats(d.c)] * 3, x, 0.1, d.yes),
    "Conv3DBackpropFilter Conv3DBackpropInput": volume_gradient,
    "QuantizeAndDequantize": lambda d: call(d.x),
    "RandomPoisson": lambda d: call(d.shape, abs(d.floats(d.a, d.b))),
    "TopK": lambda d: call(d.x, d.number(1, d.shape[-1])),
}
# TensorFlow's own passes and its compiler write these.
INTERNAL = {
    "_FusedConv2D": lambda d: fused(
        d.image(), d.floats(2, 3, d.c, d.e), d.e, (), num_args=1, strides=steps(d), padding=padding(d)
    ),
    "_FusedDepthwiseConv2dNative": lambda d: fused(
        d.image(), d.floats(2, 3, d.c, d.e), d.c * d.e, strides=[1, d.b, d.b, 1], padding=padding(d)
    ),
    "_FusedMatMul": lambda d: fused(
        d.floats(d.a, d.b), d.floats(*[d.b, d.c][:: -1 if d.yes else 1]), d.c, transpose_b=d.yes
    ),
    "XlaDynamicUpdateSlice": lambda d: call(d.x, d.x[:1], [0] * d.rank),
    "XlaEinsum": lambda d: call(
        d.floats(d.a, d.b, d.c), d.floats(d.c, d.e), equation=d.pick("abc,ce->abe", "abc,ce->eab")
    ),
    "XlaSharding": lambda d: call(d.x),
}
