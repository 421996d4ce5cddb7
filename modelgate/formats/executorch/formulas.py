"""What the operators of the XNNPACK backend compute. The others are PyTorch's."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from modelgate.analysis.function import formulas, rearranging, windows
from modelgate.analysis.function.windows import Window
from modelgate.core.facts import Step
from modelgate.core.flow_writer import FlowWriter, Formula, KernelAxes
from modelgate.core.model import Op
from modelgate.core.tables import each
from modelgate.formats.common import aten_formulas


def _window(step: Step, kernel: Sequence[Any]) -> Window:
    strides, dilations = (
        [step.attr(f"{name}_{axis}") or 1 for axis in ("height", "width")] for name in ("stride", "dilation")
    )
    return Window((1, 2), kernel, strides, dilations, (step.attr("padding_top"), step.attr("padding_left")))


def _convolution(flow: FlowWriter, axes: KernelAxes) -> int:
    window = _window(flow.step, flow.step.dims(1, 4)[1:3])
    return formulas.biased(flow, windows.convolution(flow, 1, axes, window), 2)


def _pool(flow: FlowWriter, kind: str) -> int:
    step = flow.step
    return windows.pool(flow, kind, _window(step, (step.attr("pooling_height"), step.attr("pooling_width"))))


def _fully_connected(flow: FlowWriter) -> int:
    # A flag that is not read says whether the kernel is transposed, which its shape tells unless it is square.
    is_transposed = flow.step.size(1, -1) == flow.step.size(0, -1)
    return formulas.biased(flow, formulas.product(flow, flow[0], flow[1], (False, is_transposed)), 2)


_TABLE: dict[str, Any] = {
    **formulas.binary("Add Subtract=sub Multiply=mul Div Maximum=max Minimum=min PReLU=leaky", "XNN"),
    **formulas.unary("Negate=neg Abs SquareRoot=sqrt Square Exp Log", "XNN"),
    **formulas.reductions("GlobalAvgPooling2d=mean", "XNN"),
    **each("2 3 4 5", rearranging.concat, "XNNConcatenate"),
    "XNNClamp": formulas.same,
    "XNNReciprocalSquareRoot": lambda flow: formulas.rsqrt(flow, flow[0]),
    "XNNConv2d": partial(_convolution, axes=((0,), (3,))),
    "XNNDepthwiseConv2d": partial(_convolution, axes=((3,), (0,))),
    "XNNFullyConnected": _fully_connected,
    "XNNBatchMatrixMultiply": lambda flow: formulas.product(flow, flow[0], flow[1]),
    "XNNMaxPooling2d": partial(_pool, kind="max_pool"),
    "XNNAvgPooling2d": partial(_pool, kind="average_pool"),
    "XNNStaticResizeBilinear2D": partial(windows.resize, mode="linear"),
    "XNNSoftmax": lambda flow: formulas.softmax(flow, flow[0]),
}


def _within_range(flow: FlowWriter, own: Any, bounds: tuple[float, float]) -> int:
    x = own(flow)
    flow.label = "clamp (fused)"
    return formulas.clip(flow, x, *bounds)


def formula(op: Op) -> Formula | None:
    if not op.type.startswith("XNN"):
        return aten_formulas.formula(op)
    own: Formula | None = _TABLE.get(op.type)
    bounds = op.attributes.get("output_range")
    return partial(_within_range, own=own, bounds=bounds) if own and bounds else own
