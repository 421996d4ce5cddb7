"""The ONNX rules against ONNX Runtime."""

from functools import partial

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from modelgate.analysis import metrics
from modelgate.formats.onnx.shapes import rules
from tests.fixtures.compute.graphs import node, onnx_model
from tests.formats.draws import Stored, as_array, call
from tests.formats.survey import Ran, Survey
from tests.support import write

SCALE, ZERO = 0.5, Stored(np.array(0, "uint8"))
QUANTIZED = SCALE, ZERO


def as_bytes(array):
    return array.astype("int8").view("uint8")


def window(d, dilates=True):
    padding = d.pick({"pads": d.sizes(2 * d.spatial, 0, 1)}, {"auto_pad": d.pick("SAME_UPPER", "SAME_LOWER", "VALID")})
    # With SAME, the runtime's pooling pads as if there were no dilation, against the standard.
    dilations = d.maybe(d.sizes(d.spatial, 1, 2)) if dilates and "SAME" not in str(padding) else None
    return {"strides": d.maybe(d.sizes(d.spatial, 1, 3)), "dilations": dilations, **d.pick(padding, padding, {})}


def pool(d, **more):
    options = {"kernel_shape": d.sizes(d.spatial, 2, 4), "ceil_mode": d.flag(), **window(d)}
    return call(d.floats(d.a, d.c, *d.extent), **options, **more)


def convolution(d, operands=lambda x, kernel: (x, kernel), **more):
    x, kernel = d.floats(d.a, d.b * d.c, *d.extent), d.floats(d.b * d.e, d.c, *d.sizes(d.spatial, 1, 3))
    return call(*operands(x, kernel), group=d.b, **window(d), **more)


def quantized(left, right):
    return as_bytes(left), *QUANTIZED, as_bytes(right), *QUANTIZED, *QUANTIZED


def transposed(d):
    x, kernel = d.floats(d.a, d.b * d.c, *d.extent), d.floats(d.b * d.c, d.e, *d.sizes(d.spatial, 1, 3))
    stated = {"output_shape": [2 * size for size in d.extent], "strides": [2] * d.spatial}
    padded = {**window(d), "output_padding": d.maybe(d.sizes(d.spatial, 0, 1))}
    return call(x, kernel, group=d.b, **d.pick(stated, padded, padded))


def gemm(d, operands=lambda *both: both, **more):
    flips = {"transA": d.flag(), "transB": d.flag()}
    left, right = d.floats(d.a, d.b), d.floats(d.b, d.c)
    return call(*operands(left.T if flips["transA"] else left, right.T if flips["transB"] else right), **flips, **more)


def fused_matmul(d):
    flips = {name: d.flag() for name in ("transA", "transB", "transBatchA", "transBatchB")}
    left, right = d.floats(d.e, d.a, d.b), d.floats(d.e, d.b, d.c)
    left, right = (each.swapaxes(1, 2) if flips[f"trans{side}"] else each for each, side in ((left, "A"), (right, "B")))
    return call(
        *(each.swapaxes(0, 1) if flips[f"transBatch{side}"] else each for each, side in ((left, "A"), (right, "B"))),
        **flips,
    )


def recurrent(d, gates, outputs):
    sides = 1 + d.yes
    kernels = d.floats(sides, gates * d.e, d.c), d.floats(sides, gates * d.e, d.e)
    options = {"hidden_size": d.e, "direction": "bidirectional" if d.yes else d.pick("forward", "reverse")}
    state = d.maybe(d.floats(sides, d.b, d.e))
    return call(d.floats(d.a, d.b, d.c), *kernels, None, None, state, outputs=outputs, **options)


def reduction(d):
    options = {"keepdims": d.maybe(d.flag())}
    new = call(d.x, d.pick(d.axes, d.axes, [], None), noop_with_empty_axes=d.flag(), **options)
    return d.pick(new, call(d.x, axes=d.maybe(d.axes), opset=11, **options))


def slices(d):
    starts, stops, strides = d.bounds(len(d.axes))
    stops = [d.pick(stop, stop, 2**63 - 1, -(2**63)) for stop in stops]
    old = call(d.x, starts=starts, ends=stops, axes=d.maybe(d.axes), opset=9)
    return d.pick(old, *[call(d.x, starts, stops, d.maybe(d.axes), d.maybe(strides))] * 3)


def split(d):
    x, options = d.floats(*d.along(d.a + d.b + 3)), {"axis": d.axis, "outputs": 3}
    return d.pick(
        call(x, [d.a, 3, d.b], **options),
        call(x, num_outputs=3, **options),
        call(x, split=[3, d.a, d.b], opset=11, **options),
    )


def resize(d):
    x, scales = d.planes(), [d.pick(0.3, 0.6, 0.7, 1.0, 1.5, 2.0) for _ in "hw"]
    policy, axes = d.pick("stretch", "not_larger", "not_smaller"), d.pick([2, 3], [3, 2])
    return d.pick(
        call(x, [1.0, 1.0, *scales], opset=10),
        call(x, None, [1.0, 1.0, *scales], opset=13),
        call(x, None, scales, axes=d.pick(axes, [-2, -1])),
        call(x, None, None, [d.a, d.c, *d.sizes(2, 2, 12)], opset=13),
        call(x, None, None, d.sizes(2, 2, 12), axes=axes, keep_aspect_ratio_policy=policy),
    )


def attention(d):
    past = d.maybe(d.floats(2, d.a, d.e, 3, 4))
    sizes = d.maybe([4 * d.e, 4 * d.e, 8 * d.e]) if past is None else None
    width = sum(sizes or [12 * d.e])
    operands = d.floats(d.a, d.b, d.c), d.floats(d.c, width), d.floats(width), None, past
    return call(*operands, num_heads=d.e, qkv_hidden_sizes=sizes, outputs=1 if sizes else 2)


def multi_head_attention(d):
    query, past = d.floats(d.a, d.b, 4 * d.e), [d.maybe(d.floats(d.a, d.e, 3, 4))] * 2
    flat, by_head = d.floats(d.a, d.c, 4 * d.e), d.floats(d.a, d.e, d.c, 4)
    return d.pick(
        call(query, flat, flat, None, None, None, *past, num_heads=d.e, outputs=3),
        call(query, flat, d.floats(d.a, d.c, 8 * d.e), num_heads=d.e),
        call(query, by_head, by_head, num_heads=d.e),
    )


def group_query_attention(d):
    earlier, heads = d.pick(0, 3), d.c * d.e
    # The cache may have room for the new positions already.
    past = [d.floats(1, d.e, earlier + d.pick(0, d.b + 2), 8)] * 2
    apart = d.floats(1, d.b, 8 * heads), *[d.floats(1, d.b, 8 * d.e)] * 2
    packed = d.floats(1, d.b, 8 * (heads + 2 * d.e)), None, None
    lengths = Stored(np.array([earlier + d.b - 1], "int32")), Stored(np.array(earlier + d.b, "int32"))
    return call(*d.pick(apart, packed), *past, *lengths, num_heads=heads, kv_num_heads=d.e, outputs=3)


def layer_norm(d, outputs):
    return call(d.x, d.floats(*d.shape[d.axis :]), axis=d.axis, outputs=outputs)


CASES = {
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity "
    "IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Size Softplus Softsign "
    "Sqrt Tan Tanh ThresholdedRelu": lambda d: call(d.x),
    "Swish": lambda d: call(d.x, opset=24),
    "Not NonZero": lambda d: call(d.like("bool")),
    "BitwiseNot": lambda d: call(d.like("int32")),
    "Add Sub Mul Div Pow Max Min Equal Less Greater LessOrEqual GreaterOrEqual": lambda d: call(*d.pair()),
    "Sum Mean": lambda d: call(*(d.floats(*shape) for shape in d.shapes(d.a))),
    "Mod": lambda d: call(*d.pair(None if d.yes else "int64"), fmod=d.yes),
    "And Or Xor": lambda d: call(*d.pair("bool")),
    "BitwiseAnd BitwiseOr BitwiseXor": lambda d: call(*d.pair("int32")),
    "BitShift": lambda d: call(*d.pair("uint8"), direction="LEFT"),
    "PRelu": lambda d: call(d.x, d.floats(*d.narrower())),
    "Where": lambda d: call(d.booleans(*d.narrower()), *d.pair()),
    "Clip": lambda d: d.pick(call(d.x, d.maybe(-1.0), d.maybe(1.0)), call(d.x, min=-1.0, max=d.maybe(1.0), opset=10)),
    "Cast": lambda d: call(d.x, to=d.pick(1, 3, 5, 6, 7, 9, 10, 11)),
    "CastLike": lambda d: call(d.x, d.like(d.pick("int32", "bool", "float16"))),
    "Softmax LogSoftmax Hardmax LpNormalization": lambda d: call(d.x, axis=d.axis),
    "CumSum": lambda d: call(d.x, d.axis),
    "Trilu com.microsoft::Trilu com.microsoft::Inverse": lambda d: call(d.floats(d.a, d.b, d.b)),
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare": reduction,
    "ArgMax ArgMin": lambda d: call(d.x, axis=d.maybe(d.axis), keepdims=d.maybe(d.flag())),
    "QuantizeLinear": lambda d: d.pick(call(d.x, SCALE, d.maybe(ZERO)), call(d.x, SCALE, output_dtype=3)),
    "com.microsoft::QuantizeLinear": lambda d: call(d.x, SCALE, Stored(np.array(0, d.pick("int8", "uint16")))),
    "DequantizeLinear com.microsoft::DequantizeLinear": lambda d: call(d.like("uint8"), *QUANTIZED),
    "DynamicQuantizeLinear": lambda d: call(d.x, outputs=3),
    "Constant": lambda d: d.pick(
        call(value=numpy_helper.from_array(d.x)), call(value_ints=d.shape), call(value_float=1.5), call(value_int=d.a)
    ),
    "ConstantOfShape": lambda d: call(d.pick(d.shape, []), value=d.maybe(numpy_helper.from_array(d.integers(1)))),
    "Shape": lambda d: call(d.x, start=d.maybe(d.number(-5, 5)), end=d.maybe(d.number(-5, 5))),
    "Range": lambda d: call(
        *d.pick((-d.a, 9, d.b), (9, d.a, -d.b), (d.a, 0, 1), (0.0, 0.3 * d.a, 0.1), (0.5, 4.0, 0.7))
    ),
    "Reshape": lambda d: call(d.x, d.pick(d.reshaped(), [0, -1])),
    "Flatten": lambda d: call(d.x, axis=d.pick(d.axis, d.rank, None)),
    "Squeeze": lambda d: d.pick(call(d.squeezable(), d.maybe(d.axes)), call(d.squeezable(), axes=d.axes, opset=11)),
    "Unsqueeze": lambda d: d.pick(call(d.x, d.axes), call(d.x, axes=d.axes, opset=11)),
    "Transpose": lambda d: call(d.x, perm=d.maybe(d.order)),
    "Concat": lambda d: call(*d.joinable(), axis=d.axis),
    "Split": split,
    "Slice": slices,
    "Gather": lambda d: call(d.x, d.pick(d.indices(d.size, *d.narrower()), -1, [-d.size, 0]), axis=d.axis),
    "GatherElements": lambda d: call(d.x, d.indices(d.size, *d.along(d.a)), axis=d.axis),
    "GatherND": lambda d: d.pick(call(d.x, d.places(d.a)), call(d.x, d.indices(1, d.shape[0], d.a, 1), batch_dims=1)),
    "ScatterND": lambda d: call(d.x, [[-1]], d.floats(1, *d.shape[1:]), reduction=d.maybe("add")),
    "ScatterElements": lambda d: call(d.x, d.indices(d.size, *d.along(1)), d.floats(*d.along(1)), axis=d.axis),
    "Scatter": lambda d: call(d.x, d.indices(1, *d.shape), d.x, opset=10),
    "Expand": lambda d: call(d.floats(*d.narrower()), d.narrower()),
    "Tile": lambda d: call(d.x, d.sizes(d.rank, 0, 3)),
    "Pad": lambda d: d.pick(
        call(d.x, d.sizes(2 * d.rank, 0, 2)),
        call(d.x, [-1, 2] * len(d.axes), None, d.axes),
        call(d.x, pads=d.sizes(2 * d.rank, 0, 2), opset=10),
    ),
    "Resize": resize,
    "Upsample": lambda d: d.pick(
        call(d.planes(), [1.0, 1.0, 1.5, 2.0], opset=9), call(d.planes(), scales=[1.0, 1.0, 2.0, 1.7], opset=7)
    ),
    "SpaceToDepth DepthToSpace": lambda d: call(d.floats(d.a, d.e**2 * d.c, d.e * d.b, d.e), blocksize=d.e),
    "TopK": lambda d: d.pick(
        call(d.x, [d.number(1, d.size)], axis=d.axis, outputs=2), call(d.x, k=1, opset=9, outputs=2)
    ),
    "ReverseSequence": lambda d: call(d.floats(d.a, d.b, d.c), [1] * d.b),
    "Conv": convolution,
    "com.microsoft::FusedConv": partial(convolution, activation="Relu"),
    "ConvInteger": partial(convolution, operands=lambda *both: map(as_bytes, both)),
    "QLinearConv com.microsoft::QLinearConv": partial(convolution, operands=quantized),
    "DeformConv": lambda d: call(d.floats(d.a, d.c, 5, 6), d.floats(d.e, d.c, 2, 2), d.floats(d.a, 8, 4, 5)),
    "ConvTranspose": transposed,
    "AveragePool LpPool": pool,
    "MaxPool": lambda d: pool(d, outputs=1 + d.yes),
    "GlobalAveragePool GlobalMaxPool GlobalLpPool": lambda d: call(d.floats(d.a, d.c, *d.extent)),
    "MatMul": lambda d: call(*d.pick(d.matrices(), (d.x, d.floats(d.shape[-1])), (d.floats(d.b), d.matrices()[1]))),
    "MatMulInteger": lambda d: call(*map(as_bytes, d.matrices())),
    "QLinearMatMul": lambda d: call(*quantized(*d.matrices())),
    "Gemm": gemm,
    "Einsum": lambda d: call(*(both := d.einsum())[0], equation=d.pick(both[1], both[1].split("->")[0])),
    "STFT": lambda d: call(d.floats(d.a, 20, 1), d.b, *d.pick([d.floats(4 + d.c)], [None, 4 + d.c]), onesided=d.flag()),
    "RNN": partial(recurrent, gates=1, outputs=2),
    "GRU": partial(recurrent, gates=3, outputs=2),
    "LSTM": partial(recurrent, gates=4, outputs=3),
    "BatchNormalization": lambda d: call(d.planes(), *[d.floats(d.c)] * 4, training_mode=d.yes, outputs=1 + 2 * d.yes),
    "InstanceNormalization": lambda d: call(d.planes(), *[d.floats(d.c)] * 2),
    "GroupNormalization": lambda d: call(d.planes(), *[d.floats(d.c)] * 2, num_groups=1),
    "LayerNormalization": partial(layer_norm, outputs=3),
    "SimplifiedLayerNormalization": partial(layer_norm, outputs=2),
    "RMSNormalization": lambda d: call(d.x, d.floats(d.shape[-1]), opset=23),
    "LRN": lambda d: call(d.planes(), size=3),
    "MeanVarianceNormalization": lambda d: call(d.planes()),
    "RotaryEmbedding": lambda d: call(d.floats(d.a, d.b, d.c, 8), *[d.floats(d.a, d.c, 4)] * 2, opset=23),
    "Dropout": lambda d: call(d.x, outputs=2, opset=d.pick(10, 21)),
    # These have no rule of ours: the onnx package answers.
    "OneHot": lambda d: call(d.indices(2, *d.shape), d.a, [0.0, 1.0], axis=d.axis),
    "GridSample": lambda d: call(d.planes(), d.floats(d.a, d.b, d.e, 2)),
    "Det EyeLike": lambda d: call(d.floats(d.a, d.a)),
    "RoiAlign": lambda d: call(d.planes(), np.sort(abs(d.floats(d.b, 4))), [0] * d.b, output_height=d.e),
}
RUNTIME_CASES = {
    "Gelu FastGelu QuickGelu": lambda d: call(d.x),
    "BiasGelu": lambda d: call(d.x, d.floats(d.shape[-1])),
    "RotaryEmbedding": lambda d: call(d.floats(d.a, d.b, d.c, 8), [0], *[d.floats(d.c, 4)] * 2),
    "QLinearSigmoid QLinearLeakyRelu": lambda d: call(d.like("uint8"), *QUANTIZED * 2),
    "QLinearSoftmax": lambda d: call(d.like("uint8"), *QUANTIZED * 2, axis=d.axis, attribute_opset=13),
    "QLinearAdd QLinearMul": lambda d: call(*quantized(*d.pair())),
    "QLinearWhere": lambda d: call(d.booleans(*d.narrower()), *quantized(*d.pair())),
    "QLinearConcat": lambda d: call(
        *QUANTIZED, *(each for part in d.joinable() for each in (as_bytes(part), *QUANTIZED)), axis=d.axis
    ),
    "QLinearAveragePool": lambda d: call(
        as_bytes(d.floats(d.a, 6, *d.extent)),
        *QUANTIZED * 2,
        kernel_shape=d.sizes(d.spatial, 2, 4),
        channels_last=d.yes,
        ceil_mode=d.flag(),
        **window(d, dilates=False),
    ),
    "QLinearGlobalAveragePool": lambda d: call(as_bytes(d.planes()), *QUANTIZED * 2, channels_last=d.yes),
    "FusedGemm": partial(gemm, activation="Relu"),
    "QGemm": lambda d: gemm(d, lambda *both: (*quantized(*both)[:6], None, *QUANTIZED * d.yes)),
    "FusedMatMul": fused_matmul,
    "TransposeMatMul": lambda d: call(*d.matrices(d.yes, not d.yes), transA=d.yes, transB=not d.yes),
    "DynamicQuantizeMatMul": lambda d: call(d.matrices()[0], as_bytes(d.floats(d.b, d.c)), SCALE),
    "MatMulIntegerToFloat": lambda d: call(*map(as_bytes, d.matrices()), SCALE, SCALE),
    "MatMulInteger16": lambda d: call(*(each.astype("int16") for each in d.matrices())),
    "MatMulNBits": lambda d: call(
        d.floats(*d.shape, 32), as_bytes(d.floats(d.c, 2, 8)), d.floats(d.c, 2), K=32, N=d.c, bits=4, block_size=16
    ),
    "MatMulBnb4": lambda d: call(
        d.floats(*d.shape, 32),
        as_bytes(d.floats(16 * d.c)),
        d.floats(2 * d.c),
        K=32,
        N=d.c,
        block_size=16,
        quant_type=1,
    ),
    "GatherBlockQuantized": lambda d: call(
        as_bytes(d.floats(d.c, 16)),
        d.indices(d.c, *d.shape),
        d.floats(d.c, 1 + d.yes),
        bits=4 if d.yes else 8,
        block_size=16,
    ),
    "DynamicQuantizeLSTM": lambda d: call(
        d.floats(d.a, d.b, d.c),
        *(as_bytes(d.floats(1, size, 4 * d.e)) for size in (d.c, d.e)),
        *[None] * 5,
        *([SCALE], Stored(np.zeros(1, "uint8"))) * 2,
        hidden_size=d.e,
        outputs=3,
    ),
    "SkipLayerNormalization SkipSimplifiedLayerNormalization": lambda d: call(
        *[d.floats(d.a, d.b, d.c)] * 2, d.floats(d.c), outputs=d.pick(1, 4)
    ),
    "EmbedLayerNormalization": lambda d: call(
        d.indices(4, d.a, d.b).astype("int32"), None, *[d.floats(4, d.c)] * 2, None, *[d.floats(d.c)] * 2, outputs=3
    ),
    "Attention": attention,
    "QAttention": lambda d: call(
        *map(as_bytes, (d.floats(d.a, d.b, 4 * d.e), d.floats(4 * d.e, 12 * d.e))),
        *(d.floats(12 * d.e), SCALE, SCALE, None, None, None, d.maybe(d.floats(2, d.a, d.e, 3, 4))),
        num_heads=d.e,
        outputs=2,
    ),
    "MultiHeadAttention": multi_head_attention,
    "GroupQueryAttention": group_query_attention,
}
# ONNX Runtime has kernels of these for GPUs alone, but infers their shapes anywhere.
GPU_CASES = {
    "BiasAdd": lambda d: call(x := d.floats(d.a, d.b, d.c), d.floats(d.c), x),
    "BiasSoftmax": lambda d: call(d.x, d.floats(*d.shape[d.axis :]), axis=d.axis, is_inner_broadcast=0),
    "BiasSplitGelu": lambda d: call(d.floats(d.a, d.b, 2 * d.c), d.floats(2 * d.c)),
    "GroupNorm": lambda d: call(
        (d.image if d.yes else d.planes)(), *[d.floats(d.c)] * 2, groups=1, activation=0, channels_last=d.yes
    ),
}
CASES |= {
    " ".join(f"com.microsoft::{kind}" for kind in kinds.split()): case
    for kinds, case in (RUNTIME_CASES | GPU_CASES).items()
}

STUMP = {
    "nodes_treeids": [0] * 3,
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0] * 3,
    "nodes_values": [0.5] * 3,
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
}


def stump(d, kind, **more):
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 1], "weights": [1.0, 2.0]}
    return call(d.floats(d.a, d.b), **STUMP, **{f"{kind}_{key}": values for key, values in leaves.items()}, **more)


CASES |= {
    "ai.onnx.ml::TreeEnsembleClassifier": lambda d: stump(d, "class", classlabels_int64s=[3, 4, 5], outputs=2),
    "ai.onnx.ml::TreeEnsembleRegressor": lambda d: stump(d, "target", n_targets=d.c + 1),
}


def run(runtime, folder, kind, call):
    """Besides attributes, a call may give its `opset` and its number of `outputs`."""
    attributes = {name.removeprefix("attribute_"): value for name, value in call.attributes.items() if name != "opset"}
    domain, _, kind = kind.rpartition("::")
    outputs = [f"y{at}" for at in range(attributes.pop("outputs", 1))]
    names = ["" if each is None else f"x{at}" for at, each in enumerate(call.inputs)]
    arrays = {name: as_array(each, "int64") for name, each in zip(names, call.inputs, strict=True) if name}
    fed = {name: each.copy() for name, each in zip(names, call.inputs, strict=True) if isinstance(each, np.ndarray)}
    graph = helper.make_graph(
        [helper.make_node(kind, names, outputs, domain=domain, **attributes)],
        kind,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
            for name, each in fed.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in arrays.items() if name not in fed],
    )
    opsets = [helper.make_opsetid("", call.attributes.get("opset", 21)), helper.make_opsetid("com.microsoft", 1)]
    opsets += [helper.make_opsetid(domain, 3)] if domain == "ai.onnx.ml" else []
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    path = write(folder / "model.onnx", model.SerializeToString())
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if kind in GPU_CASES:
        # The optimizer folds the inferred shape into a constant, and drops the operator that it cannot run.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        model.graph.node.extend(
            [helper.make_node("Shape", ["y0"], ["shape"]), helper.make_node("ConstantOfShape", ["shape"], ["zeros"])]
        )
        model.graph.output[0].name = "zeros"
    results = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"]).run(None, fed)
    return Ran(path, {name: each for name, each in zip(outputs, results, strict=True) if each is not None})


def test_every_rule_gives_what_the_runtime_does(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    errors = runtime.capi.onnxruntime_pybind11_state
    refusals = errors.Fail, errors.InvalidArgument, errors.NotImplemented, errors.RuntimeException
    found = Survey("NonZero", refusals).run(CASES, partial(run, runtime, tmp_path), "int64", draws=9)
    assert not found.faults, "\n".join(found.faults)
    assert not found.without_case(rules._RULES)


@pytest.mark.parametrize(("room", "total", "keys"), [(3, 5, 5), (8, 5, 8)])
def test_grouped_attention_counts_the_positions_of_its_cache_once(tmp_path, room, total, keys):
    inputs = {"q": [1, 2, 8], "k": [1, 2, 8], "past": [1, 1, room, 8]}
    operator = node(
        "com.microsoft::GroupQueryAttention", "q,k,k,past,past,last,total", "y keys values", num_heads=1, kv_num_heads=1
    )
    analysis = onnx_model(tmp_path, [operator], inputs, {"last": np.int32([total - 1]), "total": np.int32(total)})
    assert metrics.figure(analysis, "macs")[:2] == ((16 + 16) * keys, None)
