"""Shape rules for TFLite's operators, most of which are TensorFlow's under other names."""

import math

from modelgate.analysis.shapes import algebra, folding, products
from modelgate.core.facts import SCALAR, Fact, Inferred, Rule, Size, Step, count, like, listed, paired
from modelgate.core.tables import each, renamed
from modelgate.formats.tensorflow.shapes import rules as tensorflow

# A name without a counterpart has the same name in TensorFlow, apart from case and underscores.
_AS_IN_TENSORFLOW = (
    "ABS ADD_N ARG_MAX ARG_MIN ATAN2 BATCH_TO_SPACE_ND BITWISE_XOR BROADCAST_ARGS BROADCAST_TO BUCKETIZE CAST "
    "CEIL COMPLEX_ABS COS CUMSUM DEPTH_TO_SPACE ELU EQUAL EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV FLOOR_MOD GATHER "
    "GATHER_ND GREATER GREATER_EQUAL IMAG LEAKY_RELU LESS LESS_EQUAL LOG LOG_SOFTMAX LOGICAL_AND LOGICAL_NOT "
    "LOGICAL_OR MATRIX_DIAG MATRIX_SET_DIAG MAXIMUM MEAN MINIMUM MIRROR_PAD MULTINOMIAL NEG NOT_EQUAL ONE_HOT "
    "PACK PAD PADV2 POW RANDOM_STANDARD_NORMAL RANDOM_UNIFORM RANGE RANK REAL RELU RELU6 RESIZE_BILINEAR "
    "RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 RFFT2D RIGHT_SHIFT ROUND RSQRT SCATTER_ND SEGMENT_SUM SELECT "
    "SELECT_V2 SHAPE SIGN SIN SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPARSE_TO_DENSE SPLIT SPLIT_V SQRT "
    "SQUARE SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUM TANH TILE TOPK_V2 TRANSPOSE UNIQUE UNPACK "
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM WHERE ZEROS_LIKE "
    "BATCH_MATMUL PRELU=Xdivy REDUCE_ALL=All REDUCE_ANY=Any REDUCE_MAX=Max REDUCE_MIN=Min REDUCE_PROD=Prod"
)
_AUDIO_OPTIONS = {"AudioSpectrogram": "window_size", "Mfcc": "dct_coefficient_count"}
_ACTIVATION_BOUNDS = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
_BY_PLAIN_NAME = {name.lower(): rule for name, rule in tensorflow.RULES.items()}


def custom_outputs(step: Step) -> list[Fact]:
    """Returns the output shapes of a custom operator that the interpreter ships, which the file may not store."""
    if step.op.type == "TFLite_Detection_PostProcess" and step.attr("max_detections"):
        found = (1, algebra.times(step.attr("max_detections"), step.attr("max_classes_per_detection", 1)))
        return [Fact((*found, 4)), Fact(found), Fact(found), Fact((1,))]
    if step.op.type in _AUDIO_OPTIONS and step.attr(_AUDIO_OPTIONS[step.op.type]):
        return listed(tensorflow.RULES[step.op.type](step))
    return []


def _slide(step: Step, kernel: tuple[Size, ...], channels: Size) -> Fact:
    batch, *spatial, _ = step.dims(0, len(kernel) + 2)
    padding = step.attr("padding", "SAME")
    sizes = (
        products.window(size, span, step.attr(f"stride_{axis}"), step.attr(f"dilation_{axis}_factor", 1), padding)
        for size, span, axis in paired(spatial, kernel, "dhw"[-len(kernel) :])
    )
    return Fact((batch, *sizes, channels))


def _convolution(step: Step) -> Fact:
    gives, height, width, takes = step.dims(1, 4)
    products.check_channels(step.dims(0, 4)[3], takes)
    return _slide(step, (height, width), gives)


def _depthwise(step: Step) -> Fact:
    _, height, width, gives = step.dims(1, 4)
    algebra.split_evenly(gives, step.dims(0, 4)[3])
    return _slide(step, (height, width), gives)


def _convolution_3d(step: Step) -> Fact:
    kernel = step.dims(1, 5)
    products.check_channels(step.dims(0, 5)[4], kernel[3])
    return _slide(step, kernel[:3], kernel[4])


def _transposed(step: Step) -> Fact:
    shape = step.sizes(0)
    algebra.same_size(step.dims(2, len(shape))[0], shape[0])
    return Fact(shape)


def _fully_connected(step: Step) -> Fact:
    units, depth = step.dims(1, 2)
    if step.attr("keep_num_dims"):
        algebra.same_size(step.size(0, -1), depth)
        return Fact((*step.dims(0)[:-1], units))
    return Fact((algebra.split_evenly(step[0].elements, depth), units))


def _reshape(step: Step) -> Fact:
    if step.has(1) and len(step.dims(1)) == 1:
        return algebra.reshape(step[0], step.partial(1))
    # The oldest files say [0] for a scalar.
    target = step.attr("new_shape", ())
    return algebra.reshape(step[0], () if target == (0,) else target)


def _sequence(*kernels: int) -> Rule:
    """Returns the shape rule for a recurrent layer.

    At each step and in each direction, the layer outputs as many features as that direction's state kernel takes.
    """

    def rule(step: Step) -> list[Fact]:
        if step.attr("kernel_type") == "BASIC":
            state, joined = step.dims(4, 2), step.dims(2, 2)
            return [Fact(state), Fact(state), Fact((state[0], joined[1])), Fact((state[0], joined[0]))]
        widths = [step.dims(at, 2)[1] for at in kernels]
        widths = [algebra.plus(*widths)] if step.attr("merge_outputs") else widths
        return [Fact((*step.dims(0)[:-1], width)) for width in widths]

    return rule


def _stateful(rule: Rule, state: int, kernel: int) -> Rule:
    """Wraps a recurrent layer's shape rule to check its state, whose size does not follow a new batch size."""

    def checked(step: Step) -> Inferred:
        shape = step.at_least(0, 1)
        batch = shape[1 if len(shape) == 3 and step.attr("time_major") else 0]
        if step.has(state) and step.attr("kernel_type") != "BASIC":
            algebra.same_size(step[state].elements, count((batch, step.dims(kernel, 2)[1])))
        return rule(step)

    return checked


def _activated(name: str) -> Rule:
    """Returns the shape rule for arithmetic that may have a fused activation.

    The converter fuses `maximum(a - b, 0)` too, which is how a padding is computed from sizes.
    """

    def rule(step: Step) -> Fact:
        found = algebra.elementwise(step.given, folding.FUNCTIONS[name])
        low, high = _ACTIVATION_BOUNDS.get(step.attr("fused_activation_function", "NONE"), (-math.inf, math.inf))
        clamped = folding.apply(lambda item: min(max(item, low), high), [found], found.shape)
        return found._replace(value=clamped)

    return rule


def _suppression(step: Step) -> list[Fact]:
    return [Fact((step.scalar(2),))] * (len(step.op.outputs) - 1) + [SCALAR]


RULES: dict[str, Rule] = {
    **{name: _BY_PLAIN_NAME[other.replace("_", "").lower()] for name, other in renamed(_AS_IN_TENSORFLOW).items()},
    **each(
        "DENSIFY DEQUANTIZE DYNAMIC_UPDATE_SLICE FAKE_QUANT GELU HARD_SWISH L2_NORMALIZATION LOGISTIC QUANTIZE "
        "LOCAL_RESPONSE_NORMALIZATION RELU_0_TO_1 RELU_N1_TO_1",
        like(0),
    ),
    **each(
        "ABS ADD AND CBRT COMPARE CONVERT COSINE DIVIDE EXPONENTIAL FLOOR LOG LOGISTIC MAXIMUM MINIMUM MULTIPLY "
        "NEGATE OR POWER REMAINDER RSQRT SHIFT_LEFT SUBTRACT TANH DYNAMIC_UPDATE_SLICE",
        like(0),
        "STABLEHLO_",
    ),
    **{name.upper(): _activated(name) for name in ("Add", "Div", "Mul", "Sub")},
    "CONV_2D": _convolution,
    "DEPTHWISE_CONV_2D": _depthwise,
    "CONV_3D": _convolution_3d,
    **each("TRANSPOSE_CONV CONV_3D_TRANSPOSE", _transposed),
    **each(
        "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
        lambda step: _slide(step, (step.attr("filter_height"), step.attr("filter_width")), step.dims(0, 4)[3]),
    ),
    "FULLY_CONNECTED": _fully_connected,
    "RESHAPE": _reshape,
    "CONCATENATION": lambda step: algebra.concat(step.given, step.attr("axis", 0)),
    "EMBEDDING_LOOKUP": lambda step: Fact((step.size(0, 0), *step.dims(1)[1:])),
    **each("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", _stateful(_sequence(8), 18, 8)),
    "BIDIRECTIONAL_SEQUENCE_LSTM": _stateful(_sequence(8, 25), 35, 8),
    **each("RNN UNIDIRECTIONAL_SEQUENCE_RNN", _stateful(_sequence(2), 4, 2)),
    "BIDIRECTIONAL_SEQUENCE_RNN": _stateful(_sequence(2, 6), 4, 2),
    "SVDF": lambda step: Fact((step.size(0, 0), algebra.split_evenly(step.dims(1, 2)[0], step.typed("rank", int)))),
    **each("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", _suppression),
    "HASHTABLE_FIND": like(1),
}


# Rules for XNNPACK's custom operators, whose output height and width are the ones that the file stores.
XNNPACK_RULES: dict[str, Rule] = {
    "Convolution2DTransposeBias": lambda step: Fact((step.dims(0, 4)[0], None, None, step.dims(1, 4)[0])),
    **each(
        "MaxPoolingWithArgmax2D MaxUnpooling2D",
        lambda step: [Fact((step.dims(0, 4)[0], None, None, step.dims(0, 4)[3]))] * len(step.op.outputs),
    ),
}
