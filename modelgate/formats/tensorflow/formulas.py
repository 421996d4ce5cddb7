"""What TensorFlow's operators compute."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from modelgate.analysis.function import formulas, rearranging, windows
from modelgate.analysis.function.windows import Window
from modelgate.core.facts import Step, UnknownError
from modelgate.core.flow_writer import FlowWriter, Formula, KernelAxes
from modelgate.core.model import Op
from modelgate.core.tables import each
from modelgate.formats.tensorflow.shapes.slicing import MASKS


def _spatial(step: Step, name: str) -> tuple[range, tuple[Any, ...]]:
    """Returns the spatial axes, and the items for them of an attribute that has one for every axis."""
    rank = len(step.dims(0))
    axes = range(2, rank) if step.attr("data_format", "").startswith("NC") else range(1, rank - 1)
    values = step.integers(name, rank, 1)
    return axes, tuple(values[axis] for axis in axes)


def _window(step: Step, kernel: Sequence[Any]) -> Window:
    axes, strides = _spatial(step, "strides")
    padding: Any = {"SAME": "same", "VALID": None}.get(step.attr("padding", ""), ())
    if padding == ():
        explicit = step.integers("explicit_paddings", 2 * len(step.dims(0)))
        padding = [explicit[2 * axis] for axis in axes]
    return Window(axes, kernel, strides, _spatial(step, "dilations")[1], padding)


def _convolution(flow: FlowWriter, axes: KernelAxes) -> int:
    return windows.convolution(flow, 1, axes, _window(flow.step, flow.step.dims(1)[:-2]))


def _pool(flow: FlowWriter, kind: str) -> int:
    return windows.pool(flow, kind, _window(flow.step, _spatial(flow.step, "ksize")[1]))


def _product(flow: FlowWriter, left: str, right: str) -> int:
    return formulas.product(flow, flow[0], flow[1], (flow.step.attr(left), flow.step.attr(right)))


def _batch_norm(flow: FlowWriter) -> int:
    if flow.step.attr("is_training", True):
        raise UnknownError
    return formulas.batch_norm(flow, (1, 2, 3, 4), flow.step.attr("epsilon", 1e-4))


def _strided(flow: FlowWriter) -> int:
    step = flow.step
    if step.attr("offset"):
        raise UnknownError
    bounds = [step.values(index) for index in (1, 2, 3)]
    flags = ([step.attr(name, 0) >> at & 1 for at in range(len(bounds[0]))] for name in MASKS)
    return rearranging.strided(flow, bounds, *flags)


def _split_second(flow: FlowWriter) -> list[int]:
    """Splits the second input, since the first is the axis."""
    step = flow.step
    flow.step, flow.operands = Step(step.op, step.inputs[1:], step.version, step.bound), flow.operands[1:]
    flow.step.outputs = step.outputs
    return rearranging.split(flow)


def _pad(flow: FlowWriter, mode: str = "constant") -> int:
    step = flow.step
    pads = step.values(1)
    return windows.pad(flow, pads[::2], pads[1::2], mode, step.scalar(2) if step.has(2) else 0)


def _resize(flow: FlowWriter, mode: str) -> int:
    step = flow.step
    sampling = "half_pixel" if step.attr("half_pixel_centers") else "asymmetric"
    return windows.resize(flow, mode, "align_corners" if step.attr("align_corners") else sampling)


def _gather(flow: FlowWriter) -> int:
    step = flow.step
    if step.attr("batch_dims"):
        raise UnknownError
    return rearranging.gathered(flow, step.scalar(2) if step.has(2) else step.attr("axis", 0))


TABLE: dict[str, Formula] = {
    **formulas.binary(
        "Add AddV2=add AddN=add BiasAdd=add Sub Mul RealDiv=div DivNoNan=div Pow Maximum=max Minimum=min"
    ),
    **formulas.unary("Neg Abs Sqrt Exp Log Erf Reciprocal Square Softplus"),
    **formulas.reductions("Mean=mean Sum=sum Max=largest"),
    **each("BroadcastTo StopGradient Snapshot CheckNumerics EnsureShape PlaceholderWithDefault", formulas.same),
    **each("IsNan IsInf", formulas.mask),
    "IdentityN": lambda flow: flow.given,
    "Rsqrt": lambda flow: formulas.rsqrt(flow, flow[0]),
    "Erfc": lambda flow: formulas.affine(flow, flow.node("erf", flow[0]), -1, 1),
    "SquaredDifference": formulas.squared_difference,
    **each("Conv2D Conv3D", partial(_convolution, axes=((-1,), (-2,)))),
    "DepthwiseConv2dNative": partial(_convolution, axes=((-2, -1), ())),
    "Conv2DBackpropInput": lambda flow: windows.transposed_convolution(
        flow, 2, 1, ((-2,), (-1,)), flow.step.attr("strides", ())
    ),
    "MatMul": partial(_product, left="transpose_a", right="transpose_b"),
    **each("BatchMatMul BatchMatMulV2 BatchMatMulV3", partial(_product, left="adj_x", right="adj_y")),
    "Einsum": formulas.einsum,
    **each("Gather GatherV2 ResourceGather", _gather),
    **each("MaxPool MaxPool3D", partial(_pool, kind="max_pool")),
    **each("AvgPool AvgPool3D", partial(_pool, kind="average_pool")),
    "LeakyRelu": lambda flow: formulas.leaky(flow, flow[0], flow.step.attr("alpha", 0.2)),
    "Elu": lambda flow: formulas.elu(flow, flow[0]),
    "Selu": formulas.selu,
    "Softmax": lambda flow: formulas.softmax(flow, formulas.affine(flow, flow[0], flow.step.attr("beta", 1.0))),
    "LogSoftmax": lambda flow: formulas.softmax(flow, flow[0], kind="log_softmax"),
    **each("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", _batch_norm),
    **each("Select SelectV2", lambda flow: formulas.select(flow, flow[0], flow[1], flow[2])),
    "Transpose": lambda flow: rearranging.transposed(flow, flow.step.values(1)),
    "StridedSlice": _strided,
    "Slice": lambda flow: rearranging.by_size(flow, flow.step.values(1), flow.step.values(2)),
    "ReverseV2": lambda flow: rearranging.reversed_along(flow, flow.step.values(1)),
    "Split": _split_second,
    **each("SplitV Unpack", rearranging.split),
    "Pack": rearranging.concat,
    "ConcatV2": lambda flow: rearranging.joined(flow, flow.given[:-1]),
    **each("Pad PadV2", _pad),
    "MirrorPad": lambda flow: _pad(flow, flow.step.attr("mode", "REFLECT").lower()),
    "ResizeBilinear": partial(_resize, mode="linear"),
    "ResizeBicubic": partial(_resize, mode="cubic"),
    "ResizeNearestNeighbor": partial(_resize, mode="nearest"),
}


def formula(op: Op) -> Formula | None:
    return TABLE.get(op.type)
