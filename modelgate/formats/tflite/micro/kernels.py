"""Every kernel of the runtime, and what it allocates. A pair of sizes is for Cortex-M, then for x86-64."""

from collections.abc import Callable
from typing import NamedTuple

from modelgate.core.tables import each, renamed
from modelgate.formats.tflite.micro import needs
from modelgate.formats.tflite.micro.needs import KernelCall, Needs, sizes

Size = int | tuple[int, int]


class Kernel(NamedTuple):
    # The bytes of the structure that the operator's options are parsed into, and of the kernel's own data.
    options: Size = 0
    data: Size = 0
    # Computes what the kernel allocates during preparation. None if that is not known.
    prepare: Callable[[KernelCall], Needs] | None = lambda node: Needs()
    # Whether its options hold a pointer or a wide number, and so are aligned as a pointer is.
    is_wide: bool = False
    # The indices of the inputs that the kernel fetches a second time during preparation, along with its output.
    looks_again: Callable[[KernelCall], tuple[int, ...]] = lambda node: ()


def _if_int8(size: Size) -> Callable[[KernelCall], Needs]:
    return lambda node: Needs([node.core.pick(size)] * (node.input(0).dtype == "int8"))


def _first_two(node: KernelCall) -> tuple[int, ...]:
    return 0, 1


def _add_n(node: KernelCall) -> Needs:
    return _if_int8(40)(node)._replace(scratch=[node.core.pointer * len(node.op.inputs)])


_ENUM, _TWO_FLAGS = (1, 4), (2, 8)
_PLAIN = (
    "BATCH_TO_SPACE_ND BROADCAST_ARGS BROADCAST_TO CEIL COS DYNAMIC_UPDATE_SLICE EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV "
    "FLOOR_MOD LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR MAXIMUM MINIMUM NEG READ_VARIABLE REVERSE_V2 ROUND SIN SLICE "
    "SQRT SQUARE TRANSPOSE ZEROS_LIKE SignalFftAutoScale SignalFilterBankSquareRoot"
)
KERNELS = {
    **each(_PLAIN, Kernel()),
    "CONV_2D": Kernel(28, (60, 80), needs.convolution, looks_again=_first_two),
    "DEPTHWISE_CONV_2D": Kernel(28, (60, 80), needs.depthwise, looks_again=_first_two),
    "TRANSPOSE_CONV": Kernel(
        (16, 20),
        (76, 88),
        needs.transposed_convolution,
        looks_again=lambda node: (1, 2) * bool(node.output.quantization),
    ),
    "FULLY_CONNECTED": Kernel((5, 32), 72, needs.fully_connected, is_wide=True),
    "BATCH_MATMUL": Kernel(3, (36, 32), needs.batch_matmul),
    "AVERAGE_POOL_2D": Kernel(40, (36, 32), needs.average_pool),
    "MAX_POOL_2D": Kernel(40, (36, 32)),
    "L2_POOL_2D": Kernel(40, 0, needs.new_shape),
    # Two tables of 513 values.
    "SOFTMAX": Kernel(4, (64, 80), lambda node: Needs([1026] * 2 * (node.input(0).dtype == "int16"))),
    "LOG_SOFTMAX": Kernel(0, 0, _if_int8((28, 40))),
    "ADD": Kernel(_TWO_FLAGS, 60),
    "ADD_N": Kernel(0, 0, _add_n),
    "SUB": Kernel(_TWO_FLAGS, 52),
    "MUL": Kernel(_ENUM, 36),
    "DIV": Kernel(_ENUM, 28),
    "CUMSUM": Kernel(2, 0, _if_int8(36)),
    "CONCATENATION": Kernel(8, (24, 80)),
    "STRIDED_SLICE": Kernel(24, 84),
    **each("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_ALL", Kernel(1, 44, needs.reduction, looks_again=_first_two)),
    "MIRROR_PAD": Kernel(_ENUM, 20, lambda node: Needs((), [4 * len(sizes(node.input(0)))] * 2)),
    "SVDF": Kernel((8, 12), (40, 36), needs.svdf),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Kernel(16, (912, 688), needs.lstm),
    **each("IF WHILE", Kernel(8, 8)),
    "CALL_ONCE": Kernel(4, 8),
    "VAR_HANDLE": Kernel((8, 16), 4, is_wide=True),
    "ASSIGN_VARIABLE": Kernel(0, (0, 4)),
    "LEAKY_RELU": Kernel(4, 24),
    "L2_NORMALIZATION": Kernel(_ENUM, 4),
    "RESHAPE": Kernel(36, 0, lambda node: needs.new_shape(node) if -1 in (node.output.stored_shape or ()) else Needs()),
    "SQUEEZE": Kernel(36),
    "GATHER": Kernel(8, 0, needs.new_shape),
    "GATHER_ND": Kernel(0, 0, needs.new_shape),
    "EMBEDDING_LOOKUP": Kernel(0, (8, 16), needs.new_shape),
    **each("PACK UNPACK", Kernel(8)),
    **each("SPLIT SPLIT_V", Kernel(4)),
    **each("DEPTH_TO_SPACE SPACE_TO_DEPTH", Kernel(4, 0, needs.new_shape)),
    "CAST": Kernel(_TWO_FLAGS),
    **each("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", Kernel(2)),
    **each("SHAPE ARG_MAX ARG_MIN", Kernel(_ENUM)),
    "ELU": Kernel(0, 256),
    "SQUARED_DIFFERENCE": Kernel(0, 112),
    **each("PAD PADV2", Kernel(0, 56)),
    **each("QUANTIZE EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL", Kernel(0, 32)),
    "DEQUANTIZE": Kernel(0, 32, needs.dequantize),
    **each("RELU PRELU ABS RSQRT", Kernel(0, 28)),
    "HARD_SWISH": Kernel(0, 20),
    **each("LOGISTIC TANH", Kernel(0, 16)),
    **each("RELU6 CIRCULAR_BUFFER", Kernel(0, 8)),
    "SPACE_TO_BATCH_ND": Kernel(0, 4),
    "SELECT_V2": Kernel(0, 1),
    **each("Window Energy FilterBankLog", Kernel(0, 8), "Signal"),
    "SignalPCAN": Kernel(0, 4),
    "SignalFilterBank": Kernel(0, (36, 64), lambda node: Needs([8 * (node.count("num_channels") + 1)])),
    "SignalFilterBankSpectralSubtraction": Kernel(0, (44, 56), lambda node: Needs([4 * node.count("num_channels")])),
    "SignalRfft": Kernel(0, (32, 48), needs.rfft),
    "TFLite_Detection_PostProcess": Kernel(0, 112, needs.detections),
    **each(
        "TFLM_DECODE ethos-u SignalDelay SignalFramer SignalIrfft SignalOverlapAdd SignalStacker", Kernel(prepare=None)
    ),
}
# The operators whose resolver method is not their name in camel case.
_CALLS = renamed(
    "BATCH_MATMUL=BatchMatMul CUMSUM=CumSum PADV2=PadV2 UNIDIRECTIONAL_SEQUENCE_LSTM=UnidirectionalSequenceLSTM "
    "TFLM_DECODE=Decode ethos-u=EthosU TFLite_Detection_PostProcess=DetectionPostprocess"
)


def resolver_call(op_type: str) -> str | None:
    if op_type not in KERNELS:
        return None
    own = op_type.removeprefix("Signal") if op_type.startswith("Signal") else op_type.title().replace("_", "")
    return f"Add{_CALLS.get(op_type, own)}"
