"""What OpenVINO's operations are, by the types that an IR gives them."""

from modelgate.core.operators import OTHER, Operator, activations, alike, with_traits
from modelgate.core.tables import each

_CONVOLUTION = Operator("convolution", (1,), channel_axes=(0,))
_GROUPED = _CONVOLUTION._replace(channel_axes=(0, 1))
_OTHERS = (
    "Abs Acos Acosh Asin Asinh Atan Atanh BatchToSpace BitwiseAnd BitwiseLeftShift BitwiseNot BitwiseOr "
    "BitwiseRightShift BitwiseXor Broadcast Bucketize CTCGreedyDecoder CTCGreedyDecoderSeqLen CTCLoss Ceiling Col2Im "
    "Concat ConvertPromoteTypes Cos Cosh CumSum DFT DeformablePSROIPooling DepthToSpace DetectionOutput "
    "EmbeddingBagOffsets EmbeddingBagOffsetsSum EmbeddingBagPacked EmbeddingBagPackedSum EmbeddingSegmentsSum Erf Exp "
    "ExperimentalDetectronDetectionOutput ExperimentalDetectronGenerateProposalsSingleImage "
    "ExperimentalDetectronPriorGridGenerator ExperimentalDetectronROIFeatureExtractor ExperimentalDetectronTopKROIs "
    "ExtractImagePatches Eye Floor FloorMod GatherElements GatherND GatherTree GenerateProposals GridSample I420toBGR "
    "I420toRGB IDFT IRDFT ISTFT Interpolate Inverse IsFinite IsInf IsNaN LogicalAnd LogicalNot LogicalOr LogicalXor "
    "MatrixNms Mod MulticlassNms Multinomial NMSRotated NV12toBGR NV12toRGB NonMaxSuppression NonZero OneHot "
    "PSROIPooling Pad Parameter PriorBox PriorBoxClustered Proposal RDFT ROIAlign ROIAlignRotated ROIPooling "
    "RandomUniform Range ReadValue RegionYolo ReorgYolo Result Reverse ReverseSequence Roll Round STFT "
    "ScatterElementsUpdate ScatterNDUpdate ScatterUpdate SearchSorted SegmentMax Select ShuffleChannels Sign Sin Sinh "
    "Slice SliceScatter SpaceToBatch SpaceToDepth SparseFillEmptyRows Split Sqrt StridedSlice StringTensorPack "
    "StringTensorUnpack Tan Tile TopK Unique VariadicSplit Xor"
)
TABLE = with_traits(
    {
        **each(_OTHERS, OTHER),
        **each("Convolution BinaryConvolution", _CONVOLUTION),
        "DeformableConvolution": _CONVOLUTION._replace(kernels=(2,)),
        "GroupConvolution": _GROUPED,
        "ConvolutionBackpropData": _CONVOLUTION._replace(family="transposed_convolution"),
        "GroupConvolutionBackpropData": _GROUPED._replace(family="transposed_convolution"),
        "MatMul": Operator("matrix_product", (1,), transposed_by="transpose_a"),
        "Einsum": Operator("einsum"),
        "ScaledDotProductAttention": Operator("attention"),
        "LSTMSequence": Operator("recurrent", (4, 5), (6,)),
        **each("GRUSequence RNNSequence LSTMCell", Operator("recurrent", (3, 4), (5,))),
        **each("GRUCell RNNCell", Operator("recurrent", (2, 3), (4,))),
        **alike(
            "arithmetic",
            "Add Subtract=Sub Multiply=Mul Divide=RealDiv Power=Pow Maximum Minimum Greater GreaterEqual Less "
            "LessEqual Equal NotEqual SquaredDifference Log Negative=Neg",
        ),
        **alike("pooling", "AvgPool MaxPool AdaptiveAvgPool=Mean AdaptiveMaxPool=Mean"),
        **each("L1 L2 LogicalAnd LogicalOr Max Min Prod", Operator("reduction"), "Reduce"),
        **alike("reduction", "Mean Sum", "Reduce"),
        **alike("softmax", "SoftMax=Softmax Softmax"),
        "LogSoftmax": Operator("softmax"),
        **activations(
            "ReLU Relu PReLU PRelu Elu Selu Gelu Mish Swish Sigmoid Tanh SoftPlus SoftSign HSwish=hard_swish "
            "HSigmoid=hard_sigmoid HardSigmoid=hard_sigmoid"
        ),
        "Clamp": Operator("activation"),
        **each("BatchNormInference GRN GroupNormalization LRN MVN NormalizeL2", Operator("normalization")),
        "Gather": Operator("lookup", (0,), data=1),
        **each("FakeQuantize FakeConvert", Operator("quantization")),
        "If": Operator("branch"),
        **each("Loop TensorIterator", Operator("loop")),
    },
    {
        "constant": "Const",
        "copies": "Identity",
        "one_type": "Add Subtract Multiply Divide Power Maximum Minimum SquaredDifference Concat MatMul Convolution "
        "GroupConvolution",
        "casts": "Convert ConvertLike",
        "transposes": "Transpose",
        "reshapes": "Reshape Squeeze Unsqueeze",
        "reads_shape": "ShapeOf",
        "has_effects": "Assign",
    },
)
