"""The table of TFLite's built-in operators, and of the custom ones that are well known."""

from modelgate.core.operators import Operator, activations, alike, with_traits
from modelgate.core.tables import each

# The prefix of a TensorFlow operator's type.
FLEX = "Flex"
# Four gates by input, four by state, and the projection.
_LSTM_KERNELS = (1, 2, 3, 4, 5, 6, 7, 8, 16)
_LSTM_BIASES = (12, 13, 14, 15, 17)
_BACKWARD = 17

BASIC_LSTM = Operator("recurrent", (2,), (3,))
_TABLE = {
    "CONV_2D": Operator("convolution", (1,), (2,), channel_axes=(0,)),
    **each("DEPTHWISE_CONV_2D CONV_3D", Operator("convolution", (1,), (2,), channel_axes=(-1,))),
    "STABLEHLO_CONVOLUTION": Operator("convolution", (1,)),
    **each("TRANSPOSE_CONV CONV_3D_TRANSPOSE", Operator("transposed_convolution", (1,), (3,), 2, (-1,))),
    "FULLY_CONNECTED": Operator("matrix_product", (1,), (2,)),
    **each("BATCH_MATMUL STABLEHLO_DOT_GENERAL", Operator("matrix_product", (1,), transposed_by="adj_x")),
    **each("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", Operator("recurrent", _LSTM_KERNELS, _LSTM_BIASES)),
    "BIDIRECTIONAL_SEQUENCE_LSTM": Operator(
        "recurrent",
        (*_LSTM_KERNELS, *(at + _BACKWARD for at in _LSTM_KERNELS), *range(40, 48)),
        (*_LSTM_BIASES, *(at + _BACKWARD for at in _LSTM_BIASES)),
    ),
    **each("RNN UNIDIRECTIONAL_SEQUENCE_RNN SVDF", Operator("recurrent", (1, 2), (3,))),
    "BIDIRECTIONAL_SEQUENCE_RNN": Operator("recurrent", (1, 2, 5, 6, 10, 11), (3, 7)),
    **alike(
        "arithmetic",
        "ADD=Add SUB=Sub MUL=Mul DIV=RealDiv MAXIMUM=Maximum MINIMUM=Minimum POW=Pow GREATER=Greater LESS=Less "
        "SQUARED_DIFFERENCE=SquaredDifference GREATER_EQUAL=GreaterEqual LESS_EQUAL=LessEqual EQUAL=Equal "
        "NOT_EQUAL=NotEqual SQUARE=Square RSQRT=Rsqrt LOG=Log NEG=Neg ADD_N=AddN",
    ),
    **alike(
        "arithmetic",
        "ADD=Add SUBTRACT=Sub MULTIPLY=Mul DIVIDE=RealDiv MAXIMUM=Maximum MINIMUM=Minimum POWER=Pow COMPARE=Equal "
        "RSQRT=Rsqrt LOG=Log NEGATE=Neg",
        "STABLEHLO_",
    ),
    **alike("pooling", "AVERAGE_POOL_2D=AvgPool MAX_POOL_2D=MaxPool L2_POOL_2D=AvgPool"),
    **alike("reduction", "MEAN=Mean SUM=Sum ARG_MAX=ArgMax ARG_MIN=ArgMin"),
    **each("REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ALL REDUCE_ANY", Operator("reduction")),
    **alike("softmax", "SOFTMAX=Softmax"),
    "LOG_SOFTMAX": Operator("softmax"),
    **activations("RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU PRELU ELU GELU HARD_SWISH LOGISTIC=sigmoid TANH"),
    **each("L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION", Operator("normalization")),
    "GATHER": Operator("lookup", (0,), data=1),
    "EMBEDDING_LOOKUP": Operator("lookup", (1,)),
    **each("QUANTIZE DEQUANTIZE FAKE_QUANT", Operator("quantization")),
    "STABLEHLO_COMPOSITE": Operator("call"),
    **each("IF STABLEHLO_CASE", Operator("branch")),
    **each("WHILE STABLEHLO_WHILE", Operator("loop")),
    **each("CALL DELEGATE STABLEHLO_CUSTOM_CALL", Operator("opaque")),
}
OPERATORS = with_traits(
    _TABLE,
    {
        "one_type": "ADD SUB MUL DIV POW MAXIMUM MINIMUM SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD EQUAL NOT_EQUAL "
        "GREATER GREATER_EQUAL LESS LESS_EQUAL ADD_N CONCATENATION PACK",
        "casts": "CAST DENSIFY",
        "transposes": "TRANSPOSE",
        "reshapes": "RESHAPE EXPAND_DIMS SQUEEZE",
        "reads_shape": "SHAPE RANK",
        "backend": "edgetpu-custom-op ethos-u DISPATCH_OP",
        "compiled": "edgetpu-custom-op ethos-u DISPATCH_OP",
        # An Ethos-U program and its weights are a tensor of bytes, which is counted.
        "hides_weights": "edgetpu-custom-op DISPATCH_OP",
        # Each runs a subgraph, which can assign variables.
        "has_effects": "CALL CALL_ONCE IF WHILE STABLEHLO_CASE STABLEHLO_COMPOSITE STABLEHLO_WHILE",
        "makes_state": "VAR_HANDLE",
        "debug": "NumericVerify",
        "dropout": "RANDOM_UNIFORM",
    },
)


# MediaPipe's custom operators.
XNNPACK_OPERATORS = {
    "Convolution2DTransposeBias": Operator("transposed_convolution", (1,), (2,), channel_axes=(-1,)),
    **each("MaxPoolingWithArgmax2D MaxUnpooling2D", Operator("pooling")),
}
