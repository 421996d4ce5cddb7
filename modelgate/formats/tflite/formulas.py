"""What TFLite's operators compute. Most are TensorFlow's under other names."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from modelgate.analysis.function import formulas, windows
from modelgate.analysis.function.windows import Window
from modelgate.core.facts import Step
from modelgate.core.flow_writer import FlowWriter, Formula, KernelAxes
from modelgate.core.model import Op
from modelgate.core.tables import renamed
from modelgate.formats.tensorflow import formulas as tensorflow
from modelgate.formats.tflite.operators import FLEX

# A name without a counterpart is the same in TensorFlow, apart from case and underscores.
_AS_IN_TENSORFLOW = (
    "ABS ADD ADD_N BATCH_MATMUL=BatchMatMulV2 BROADCAST_TO CONCATENATION=Pack DIV=RealDiv ELU EXP GATHER LEAKY_RELU "
    "LOG LOG_SOFTMAX MAXIMUM MEAN MINIMUM MIRROR_PAD MUL NEG PACK PAD PADV2 POW REDUCE_MAX=Max RESIZE_BILINEAR "
    "RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RSQRT SELECT SELECT_V2 SLICE SOFTMAX SPLIT SPLIT_V SQRT SQUARE "
    "SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TRANSPOSE UNPACK"
)
_BY_PLAIN_NAME = {name.lower(): own for name, own in tensorflow.TABLE.items()}
_OUTPUTS_FIRST: KernelAxes = (0,), (3,)


def _window(step: Step, kernel: Sequence[Any]) -> Window:
    strides, dilations = (
        [step.attr(name.format(axis), 1) for axis in "hw"] for name in ("stride_{}", "dilation_{}_factor")
    )
    return Window((1, 2), kernel, strides, dilations, "same" if step.attr("padding", "SAME") == "SAME" else None)


def _convolution(flow: FlowWriter, axes: KernelAxes) -> int:
    window = _window(flow.step, flow.step.dims(1, 4)[1:3])
    return formulas.biased(flow, windows.convolution(flow, 1, axes, window), 2)


def _transposed_convolution(flow: FlowWriter) -> int:
    strides = [flow.step.attr(f"stride_{axis}", 1) for axis in "hw"]
    return formulas.biased(flow, windows.transposed_convolution(flow, 2, 1, _OUTPUTS_FIRST, strides), 3)


def _pool(flow: FlowWriter, kind: str) -> int:
    step = flow.step
    return windows.pool(flow, kind, _window(step, (step.attr("filter_height"), step.attr("filter_width"))))


_TABLE: dict[str, Any] = {
    **{name: _BY_PLAIN_NAME[other.replace("_", "").lower()] for name, other in renamed(_AS_IN_TENSORFLOW).items()},
    **formulas.binary("PRELU=leaky"),
    "CONV_2D": partial(_convolution, axes=_OUTPUTS_FIRST),
    "DEPTHWISE_CONV_2D": partial(_convolution, axes=((3,), (0,))),
    "TRANSPOSE_CONV": _transposed_convolution,
    "FULLY_CONNECTED": lambda flow: formulas.biased(flow, formulas.product(flow, flow[0], flow[1], (False, True)), 2),
    "EMBEDDING_LOOKUP": lambda flow: flow.layer(flow[0], flow[1], windows.INPUTS_FIRST),
    "MAX_POOL_2D": partial(_pool, kind="max_pool"),
    "AVERAGE_POOL_2D": partial(_pool, kind="average_pool"),
    "L2_NORMALIZATION": formulas.unit_length,
}


def _with_activation(flow: FlowWriter, own: Any, name: str) -> int:
    x = own(flow)
    flow.label = f"{name} (fused)"
    return formulas.activation(flow, x, name.lower())


def formula(op: Op) -> Formula | None:
    own: Formula | None = (
        tensorflow.TABLE.get(op.type[len(FLEX) :]) if op.type.startswith(FLEX) else _TABLE.get(op.type)
    )
    name = op.attributes.get("fused_activation_function", "NONE") if own else "NONE"
    return own if name == "NONE" else partial(_with_activation, own=own, name=str(name))
