"""The OpenVINO rules against the results of its CPU plugin."""

import math
import sys
from functools import cache, partial

import numpy as np
import pytest

from modelgate.core.facts import Fact
from modelgate.formats.openvino import shapes
from tests.formats.draws import Stored, as_array, call
from tests.formats.survey import Ran, Survey
from tests.support import write


def window(d, dilates=True):
    return {
        "strides": d.sizes(d.spatial, 1, 3),
        "dilations": d.sizes(d.spatial, 1, 2) if dilates else None,
        "pads_begin": d.sizes(d.spatial, 0, 1),
        "pads_end": d.sizes(d.spatial, 0, 1),
        "auto_pad": d.pick("explicit", "explicit", "same_upper", "same_lower", "valid"),
    }


def convolution(d, groups, channels, *more, **options):
    x = d.floats(d.a, d.c * (groups or [1])[0], *d.extent)
    return call(x, d.floats(*groups, *channels, *d.sizes(d.spatial, 1, 3)), *more, **window(d), **options)


def transposed(d, groups):
    stated = d.pick([], [], [d.sizes(d.spatial, 5, 9)])
    return convolution(d, groups, [d.c, d.e], *stated, output_padding=d.sizes(d.spatial, 0, 1))


def pool(d, dilates, **options):
    options |= {"kernel": d.sizes(d.spatial, 2, 3), "rounding_type": d.pick("floor", "ceil", "ceil_torch")}
    return call(d.floats(d.a, d.c, *d.extent), **window(d, dilates), **options)


def recurrent(d, gates, states, is_sequence):
    sides = [1 + d.yes] * is_sequence
    weights = (Stored(d.floats(*sides, gates * d.e, *rest)) for rest in ([d.c], [d.e], []))
    operands = d.floats(d.a, *[d.b] * is_sequence, d.c), *[d.floats(d.a, *sides, d.e)] * states
    options = {"hidden_size": d.e, "activations": ["sigmoid", "tanh", "tanh"][-min(gates, 3) :]}
    direction = ("bidirectional" if d.yes else "forward") if is_sequence else None
    return call(*operands, *[[d.b] * d.a] * is_sequence, *weights, direction=direction, **options)


def strided_slice(d):
    count = d.number(1, d.rank)
    masks = {f"{name}_mask": d.sizes(count, 0, 1) for name in ("begin", "end")}
    starts, stops, strides = d.bounds(count)
    special = d.pick("ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "")
    if special == "shrink_axis_mask":
        starts[0], strides[0] = d.pick(0, -1), 1
    return call(d.x, starts, stops, strides, **masks, **({special: [1]} if special else {}))


def interpolate(d):
    scales, sizes = [d.pick(0.6, 0.7, 1.0, 1.5, 1 / 3) for _ in "hw"], d.sizes(2, 2, 12)
    options = {"mode": "nearest", "pads_begin": [0, 0, *d.sizes(2, 0, 1)], "pads_end": [0, 0, 0, d.number(0, 1)]}
    options["shape_calculation_mode"] = "scales" if d.yes else "sizes"
    return d.pick(
        call(d.planes(), scales if d.yes else sizes, [2, 3], **options),
        call(d.planes(), sizes, scales, [2, 3], opset=4, **options),
    )


def binary_convolution(d, ov):
    x, shape = ov.opset13.parameter(d.planes().shape, np.float32), [d.e, d.c, *d.sizes(2, 1, 3)]
    kernel = ov.op.Constant(ov.Type.u1, ov.Shape(shape), [1] * math.prod(shape))
    # It has two spatial axes only.
    d.spatial = 2
    options = window(d) | {"mode": "xnor-popcount", "pad_value": 0.0}
    return ov.Model(factory(1).create("BinaryConvolution", [x.output(0), kernel.output(0)], options).outputs(), [x])


def state(d, ov):
    """It starts from an input, or from a constant."""
    ops = ov.opset13
    x = ops.parameter(d.shape, np.float32)
    held = ops.read_value(x if d.yes else ops.constant(d.x), "state", np.float32, d.shape)
    total = ops.add(held, x)
    return ov.Model([ops.result(total)], [ops.assign(total, "state")], [x])


GRAPHS = {build.__name__: lambda d, build=build: partial(build, d) for build in (binary_convolution, state)}
CASES = {
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceiling Cos Cosh Erf Exp Floor Gelu HSigmoid HSwish Identity IsFinite IsInf "
    "IsNaN Log Mish Negative Relu Sigmoid Sign Sin Sinh SoftPlus SoftSign Sqrt Swish Tan Tanh NonZero": (
        lambda d: call(d.x)
    ),
    "Round": lambda d: call(d.x, mode=d.pick("half_to_even", "half_away_from_zero")),
    "ShapeOf": lambda d: call(d.x, output_type="i64"),
    "LogicalNot": lambda d: call(d.like("bool")),
    "BitwiseNot": lambda d: call(d.like("int32")),
    "Add Subtract Multiply Maximum Minimum Mod FloorMod Equal NotEqual Less LessEqual Greater GreaterEqual "
    "SquaredDifference": lambda d: call(*d.pair(), auto_broadcast="numpy"),
    "Divide": lambda d: call(*d.pair(), m_pythondiv=d.yes),
    "Power": lambda d: call(*map(abs, d.pair("float32"))),
    "LogicalAnd LogicalOr LogicalXor": lambda d: call(*d.pair("bool"), auto_broadcast="numpy"),
    "BitwiseAnd BitwiseOr BitwiseXor BitwiseLeftShift BitwiseRightShift": lambda d: call(*d.pair("int32")),
    "Select": lambda d: call(d.booleans(*d.narrower()), *d.pair()),
    "Convert": lambda d: call(d.x, destination_type=d.pick("i32", "i64", "f16", "boolean")),
    "ConvertLike": lambda d: call(d.x, d.like("int32")),
    "Clamp": lambda d: call(d.x, min=-1.0, max=1.0),
    "Elu": lambda d: call(d.x, alpha=1.0),
    "Selu HardSigmoid": lambda d: call(d.x, 0.5, 0.5),
    "PRelu": lambda d: call(d.x, [0.5]),
    "FakeConvert": lambda d: call(d.x, 1.0),
    "FakeQuantize": lambda d: call(d.x, -1.0, 1.0, -1.0, 1.0, levels=256),
    "Softmax LogSoftmax": lambda d: call(d.x, axis=d.axis),
    "CumSum": lambda d: call(d.x, d.axis),
    "Inverse": lambda d: call(d.floats(d.a, d.b, d.b)),
    "BatchNormInference": lambda d: call(d.planes(), *[[1.0] * d.c] * 4, epsilon=0.1),
    "GroupNormalization": lambda d: call(d.planes(), *[d.floats(d.c)] * 2, num_groups=1, epsilon=0.1),
    "GRN": lambda d: call(d.planes(), bias=0.1),
    "LRN": lambda d: call(d.planes(), [1], alpha=1.0, beta=1.0, bias=1.0, size=3),
    "MVN": lambda d: call(d.x, [-1], eps=0.1, normalize_variance=True, eps_mode="inside_sqrt"),
    "NormalizeL2": lambda d: call(d.x, d.axes, eps=0.1, eps_mode="add"),
    "Reverse": lambda d: call(d.x, [0], mode="index", opset=1),
    "ReverseSequence": lambda d: call(d.planes(), [1] * d.a, batch_axis=0, seq_axis=2),
    "Roll": lambda d: call(d.x, d.a, d.axis),
    "ShuffleChannels": lambda d: call(d.planes(), axis=1, group=d.c),
    "SliceScatter": lambda d: call(d.x, d.x[:1], [0], [1], [1]),
    "ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum": lambda d: call(
        d.x, d.pick(d.axes, d.axis, []), keep_dims=d.yes
    ),
    "ReduceLogicalAnd ReduceLogicalOr": lambda d: call(d.like("bool"), d.axes, keep_dims=d.yes),
    "Convolution": lambda d: convolution(d, [], [d.e, d.c]),
    "GroupConvolution": lambda d: convolution(d, [d.b], [d.e, d.c]),
    "ConvolutionBackpropData": lambda d: transposed(d, []),
    "GroupConvolutionBackpropData": lambda d: transposed(d, [d.b]),
    "DeformableConvolution": lambda d: call(
        *(d.floats(d.a, d.c, 5, 6), d.floats(d.a, 8, 4, 5), d.floats(d.e, d.c, 2, 2)),
        strides=[1, 1],
        dilations=[1, 1],
        pads_begin=[0, 0],
        pads_end=[0, 0],
        group=1,
        deformable_group=1,
    ),
    "AvgPool": lambda d: pool(d, d.yes, opset=16 if d.yes else 14, **{"exclude-pad": False}),
    "MaxPool": lambda d: pool(d, True),
    "AdaptiveAvgPool AdaptiveMaxPool": lambda d: call(
        d.floats(d.a, d.c, *d.extent), d.sizes(d.spatial), index_element_type="i32"
    ),
    "MatMul": lambda d: d.pick(
        call(*d.matrices(d.yes, d.a > 2), transpose_a=d.yes, transpose_b=d.a > 2),
        call(d.x, d.floats(d.shape[-1]), transpose_b=d.yes),
    ),
    "Einsum": lambda d: call(*(both := d.einsum())[0], equation=d.pick(both[1], both[1].split("->")[0])),
    "ScaledDotProductAttention": lambda d: call(
        d.floats(2, d.a, d.b, d.c), d.floats(d.pick(1, 2), d.a, 5, d.c), d.floats(2, d.a, 5, d.e), causal=False
    ),
    "RNNCell": partial(recurrent, gates=1, states=1, is_sequence=False),
    "GRUCell": partial(recurrent, gates=3, states=1, is_sequence=False),
    "LSTMCell": partial(recurrent, gates=4, states=2, is_sequence=False),
    "RNNSequence": partial(recurrent, gates=1, states=1, is_sequence=True),
    "GRUSequence": partial(recurrent, gates=3, states=1, is_sequence=True),
    "LSTMSequence": partial(recurrent, gates=4, states=2, is_sequence=True),
    "Reshape": lambda d: call(d.x, d.pick(d.reshaped(), [0, -1]), special_zero=True),
    "Squeeze": lambda d: call(d.pick(d.x, d.squeezable()), *d.pick([d.axes], [d.axis], [])),
    "Unsqueeze": lambda d: call(d.x, d.pick(d.axes, d.axis)),
    "Transpose": lambda d: call(d.x, d.pick(d.order, [])),
    "Concat": lambda d: call(*d.joinable(), axis=d.axis),
    "Split": lambda d: call(d.floats(*d.along(d.a * d.b)), d.axis, num_splits=d.a),
    "VariadicSplit": lambda d: call(d.floats(*d.along(d.a + d.b)), d.axis, [d.a, d.pick(d.b, -1)]),
    "Slice": lambda d: call(d.x, *d.bounds(len(d.axes)), *[d.axes] * d.yes),
    "StridedSlice": strided_slice,
    "Gather": lambda d: d.pick(
        call(d.x, d.indices(d.size, *d.narrower()), d.axis),
        call(d.floats(d.a, d.b, d.c), d.indices(d.c, d.a, d.e), -1, batch_dims=d.pick(1, -1)),
    ),
    "GatherND": lambda d: d.pick(
        call(d.x, d.places(d.a)),
        call(d.floats(d.a, d.b, d.c, d.e), d.indices(d.c, d.a, d.b, 1), batch_dims=2, opset=d.pick(5, 8)),
    ),
    "GatherElements": lambda d: call(d.x, d.indices(d.size, *d.along(d.a)), axis=d.axis),
    "ScatterUpdate": lambda d: call(d.x, [0], d.floats(*d.along(1)), d.axis),
    "ScatterElementsUpdate": lambda d: call(d.x, d.indices(d.size, *d.along(1)), d.floats(*d.along(1)), d.axis),
    "ScatterNDUpdate": lambda d: call(d.x, [[0]], -d.x[:1], reduction=d.pick("none", "sum")),
    "Broadcast": lambda d: d.pick(
        call(d.floats(*d.narrower()), d.shape, mode="numpy"),
        call(d.floats(*d.narrower()), d.narrower() or [1], mode="bidirectional"),
        call(d.floats(d.size), d.shape, [d.axis % d.rank], mode="explicit"),
    ),
    "Tile": lambda d: call(d.x, d.sizes(d.a, 1, 3)),
    "Pad": lambda d: call(d.x, d.sizes(d.rank, -1, 2), d.sizes(d.rank, 1, 2), pad_mode="constant"),
    "Range": lambda d: call(
        *d.pick((-d.a, 9, d.b), (9, d.a, -d.b), (0.0, 3.3 * d.a, 1.1), (0.5, 7.5, 1.7)),
        output_type=d.pick("f32", "i64"),
    ),
    "RandomUniform": lambda d: call(d.shape, 0.0, 1.0, output_type="f32"),
    "Eye": lambda d: call(d.a, d.b, 0, *[d.shape] * d.yes, output_type="f32"),
    "OneHot": lambda d: call(d.indices(1, *d.shape), d.a, 1.0, 0.0, axis=d.axis),
    "TopK": lambda d: call(d.x, d.number(1, d.size), axis=d.axis, mode="max", sort="value"),
    "NonMaxSuppression": lambda d: call(d.floats(d.a, d.b, 4), d.floats(d.a, d.c, d.b), d.e, 0.5, 0.0),
    "Interpolate": interpolate,
    "GridSample": lambda d: call(d.planes(), d.floats(d.a, d.b, d.e, 2)),
    "ROIAlign": lambda d: call(
        d.planes(),
        d.floats(d.b, 4),
        [0] * d.b,
        pooled_h=d.e,
        pooled_w=2,
        sampling_ratio=1,
        spatial_scale=1.0,
        mode="avg",
    ),
    "SpaceToDepth DepthToSpace": lambda d: call(
        d.floats(d.a, d.c * 2**d.spatial, *(2 * size for size in d.extent)), block_size=2, mode="blocks_first"
    ),
    "SpaceToBatch": lambda d: call(d.floats(d.a, 3 * d.b - 1, 4, d.c), [1, d.b, 2, 1], [0, 1, 0, 0], [0, d.b, 2, 0]),
    "BatchToSpace": lambda d: call(d.floats(d.a * d.b, 5, 6, d.c), [1, d.a, d.b, 1], [0, 1, 0, 0], [0, 2, 1, 0]),
}
# The serializer spells these otherwise, but the reader takes both.
RESPELT = {"PRelu": "PReLU", "Relu": "ReLU", "Softmax": "SoftMax"}
# It gives no tensor.
WITHOUT_CASE = {"Result"}


def run(ov, core, folder, kind, call):
    """Besides attributes, a call may give its `opset`."""
    attributes, parameters, operands = dict(call.attributes), [], []
    for each in call.inputs:
        if isinstance(each, np.ndarray):
            parameters.append(ov.opset13.parameter(each.shape, each.dtype))
        operands.append(
            parameters[-1] if isinstance(each, np.ndarray) else ov.opset13.constant(as_array(each, "int64"))
        )
    node = factory(attributes.pop("opset", 16)).create(kind, [each.output(0) for each in operands], attributes)
    node.friendly_name = "y"
    model = ov.Model(node.outputs(), parameters)
    results = results_of(core, model, [each for each in call.inputs if isinstance(each, np.ndarray)])
    ov.serialize(model, folder / "model.xml")
    return Ran(folder / "model.xml", {f"y.{at}" if at else "y": each for at, each in enumerate(results)})


def results_of(core, model, arrays):
    compiled = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"})
    return compiled([each.copy() for each in arrays]).to_tuple()


def run_respelt(ov, core, folder, kind, call):
    path = run(ov, core, folder, kind, call).path
    write(path, path.read_text().replace(f'type="{RESPELT[kind]}"', f'type="{kind}"'))
    # A mapping would hold open the file of weights, which the next case overwrites.
    model = core.read_model(path, config={"ENABLE_MMAP": False})
    return Ran(path, {"y": results_of(core, model, [each for each in call.inputs if isinstance(each, np.ndarray)])[0]})


def run_graph(ov, core, folder, _, build):
    """Compares every tensor of a graph with what OpenVINO infers for it."""
    model = build(ov)
    tensors = {}
    for at, node in enumerate(model.get_ordered_ops()):
        node.friendly_name = f"y{at}"
        dtype = node.get_output_element_type(0)
        # NumPy has no type for bits.
        tensors[f"y{at}"] = Fact(
            tuple(node.get_output_shape(0)), dtype=None if dtype == ov.Type.u1 else dtype.to_dtype()
        )
    ov.serialize(model, folder / "model.xml")
    return Ran(folder / "model.xml", tensors)


@cache
def factory(opset):
    from openvino.utils.node_factory import NodeFactory

    return NodeFactory(f"opset{opset}")


@pytest.mark.frameworks
def test_every_rule_gives_what_the_plugin_does(tmp_path, monkeypatch):
    # Without this package, importing OpenVINO sends no usage statistics.
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)
    ov = pytest.importorskip("openvino")
    found, core = Survey("NonZero NonMaxSuppression", (RuntimeError,)), ov.Core()
    respelt = {kind: case for kinds, case in CASES.items() for kind in kinds.split() if kind in RESPELT}
    for cases, runner in ((CASES, run), (respelt, run_respelt), (GRAPHS, run_graph)):
        found.run(cases, partial(runner, ov, core, tmp_path), "int64", draws=6)
    assert not found.faults, "\n".join(found.faults)
    assert found.without_case(shapes.RULES) == WITHOUT_CASE
