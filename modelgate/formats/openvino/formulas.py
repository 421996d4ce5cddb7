"""What OpenVINO's operations compute."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from modelgate.analysis.function import formulas, rearranging, windows
from modelgate.analysis.function.windows import Window
from modelgate.core.facts import Step, UnknownError, paired
from modelgate.core.flow_writer import FlowWriter, Formula, KernelAxes
from modelgate.core.model import Op
from modelgate.core.tables import each
from modelgate.formats.openvino.graph import IrLayer
from modelgate.formats.openvino.shapes import numbers

_SAMPLINGS = {"pytorch_half_pixel": "half_pixel"}
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _listed(step: Step, name: str) -> tuple[Any, ...]:
    return () if step.attr(name) is None else tuple(numbers(step, name))


def _window(flow: FlowWriter, kernel: Sequence[Any]) -> Window:
    step = flow.step
    automatic = {"same_upper": "same", "same_lower": "same_lower", "valid": None}
    padding = automatic.get(str(step.attr("auto_pad")).lower(), _listed(step, "pads_begin"))
    return Window(windows.channels_first(flow), kernel, _listed(step, "strides"), _listed(step, "dilations"), padding)


def _convolution(flow: FlowWriter, axes: KernelAxes) -> int:
    return windows.convolution(flow, 1, axes, _window(flow, flow.step.dims(1)[len(axes[0]) + 1 :]))


def _pool(flow: FlowWriter, kind: str) -> int:
    window = _window(flow, _listed(flow.step, "kernel"))
    return windows.pool(flow, kind, window, not flow.step.attr("exclude-pad"))


def _variance(flow: FlowWriter) -> int:
    step = flow.step
    if not step.attr("normalize_variance", True):
        raise UnknownError
    return formulas.standardized(flow, flow[0], step.attr("eps") if step.attr("eps_mode") != "OUTSIDE_SQRT" else None)


def _batch_norm(flow: FlowWriter) -> int:
    # The first version takes its data third.
    if flow.step.op.version < 5:
        raise UnknownError
    return formulas.batch_norm(flow, (1, 2, 3, 4), flow.step.attr("epsilon"))


def _slice(flow: FlowWriter) -> int:
    step = flow.step
    bounds = [step.values(index) for index in (1, 2, 3)]
    rows = paired(step.values(4) if step.has(4) else range(len(bounds[0])), *bounds)
    return rearranging.cut(flow, {axis: (start, stop, by) for axis, start, stop, by in rows})


def _strided(flow: FlowWriter) -> int:
    step = flow.step
    strides = step.values(3) if step.has(3) else (1,) * len(step.values(1))
    return rearranging.strided(
        flow, (step.values(1), step.values(2), strides), *(_listed(step, name) for name in _MASKS)
    )


def _pad(flow: FlowWriter) -> int:
    step = flow.step
    value = step.scalar(3) if step.has(3) else 0
    return windows.pad(flow, step.values(1), step.values(2), step.attr("pad_mode", "constant"), value)


def _resize(flow: FlowWriter) -> int:
    mode, sampling = (flow.step.attr(name, "") for name in ("mode", "coordinate_transformation_mode"))
    plain = next((name for name in ("nearest", "linear", "cubic") if name in mode), mode)
    return windows.resize(flow, plain, _SAMPLINGS.get(sampling, sampling))


def _fake_quantize(flow: FlowWriter) -> int:
    """Maps the input's range to the output's. They differ where the converter has folded arithmetic into them."""
    step, x = flow.step, flow[0]
    if flow.is_constant(x):
        return x
    weights = [flow.stored.get(flow[index]) for index in (1, 2, 3, 4)]
    if None in weights or weights[:2] != weights[2:]:
        spans = [flow.node("sub", flow[high], flow[low]) for low, high in ((1, 2), (3, 4))]
        share = flow.node("div", flow.node("sub", x, flow[1]), spans[0])
        x = flow.node("add", flow.node("mul", share, spans[1]), flow[3])
    low, high = step.known(3), step.known(4)
    # With a range for each channel, all that is known is that it clips.
    bounds = (min(low), max(high)) if low and high else ()
    return flow.node("quantize", x, size=step.attr("levels", 256) - 1, numbers=bounds)


def _swish(flow: FlowWriter) -> int:
    return formulas.swish(flow, flow[0], flow.step.scalar(1) if flow.has(1) else 1)


def _gather(flow: FlowWriter) -> int:
    if flow.step.attr("batch_dims"):
        raise UnknownError
    return rearranging.gathered(flow, flow.step.scalar(2))


_TABLE: dict[str, Formula] = {
    **formulas.binary(
        "Add Subtract=sub Multiply=mul Divide=div Power=pow Maximum=max Minimum=min PReLU=leaky PRelu=leaky"
    ),
    **formulas.unary("Negative=neg Abs Sqrt Exp Log Erf SoftPlus"),
    **formulas.reductions("Mean=mean Sum=sum Max=largest L2=norm", "Reduce"),
    **each("IsNaN IsInf", formulas.mask),
    "Broadcast": formulas.same,
    "SquaredDifference": formulas.squared_difference,
    "Convolution": partial(_convolution, axes=windows.OUTPUTS_FIRST),
    "GroupConvolution": partial(_convolution, axes=((0, 1), (2,))),
    "ConvolutionBackpropData": lambda flow: windows.transposed_convolution(
        flow, 0, 1, windows.INPUTS_FIRST, _listed(flow.step, "strides")
    ),
    "MatMul": lambda flow: formulas.product(
        flow, flow[0], flow[1], (flow.step.attr("transpose_a"), flow.step.attr("transpose_b"))
    ),
    "Einsum": formulas.einsum,
    "ScaledDotProductAttention": lambda flow: formulas.attention(flow, flow[4] if flow.has(4) else None, 3),
    "Gather": _gather,
    "MaxPool": partial(_pool, kind="max_pool"),
    "AvgPool": partial(_pool, kind="average_pool"),
    "AdaptiveAvgPool": lambda flow: windows.adaptive_pool(flow, "average_pool", len(windows.channels_first(flow))),
    "AdaptiveMaxPool": lambda flow: windows.adaptive_pool(flow, "max_pool", len(windows.channels_first(flow))),
    "Clamp": lambda flow: formulas.clip(flow, flow[0], flow.step.attr("min"), flow.step.attr("max")),
    "Elu": lambda flow: formulas.elu(flow, flow[0], flow.step.attr("alpha")),
    "Selu": formulas.selu,
    "Swish": _swish,
    "HSigmoid": lambda flow: formulas.hard_sigmoid(flow, flow[0]),
    "HardSigmoid": lambda flow: formulas.hard_sigmoid(flow, flow[0], flow.step.scalar(1), flow.step.scalar(2)),
    **each("SoftMax Softmax", lambda flow: formulas.softmax(flow, flow[0], flow.step.attr("axis", 1))),
    "LogSoftmax": lambda flow: formulas.softmax(flow, flow[0], flow.step.attr("axis", 1), "log_softmax"),
    "BatchNormInference": _batch_norm,
    "MVN": _variance,
    "GroupNormalization": lambda flow: formulas.scaled_and_shifted(
        flow, formulas.standardized(flow, flow[0], flow.step.attr("epsilon")), 1, 2
    ),
    "NormalizeL2": lambda flow: formulas.unit_length(flow, flow.step.values(1)),
    "Select": lambda flow: formulas.select(flow, flow[0], flow[1], flow[2]),
    "Transpose": lambda flow: rearranging.transposed(flow, flow.step.values(1)),
    "Slice": _slice,
    "StridedSlice": _strided,
    **each("Split VariadicSplit", rearranging.split),
    "Concat": rearranging.concat,
    "Pad": _pad,
    "Interpolate": _resize,
    "FakeQuantize": _fake_quantize,
}


def formula(op: Op) -> Formula | None:
    return None if isinstance(op.details, IrLayer) and op.details.decompresses else _TABLE.get(op.type)
