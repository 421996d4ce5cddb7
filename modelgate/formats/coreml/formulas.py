"""What the operations of ML programs compute."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from modelgate.analysis.function import formulas, rearranging, windows
from modelgate.analysis.function.windows import Window
from modelgate.core.facts import OperandError, UnknownError
from modelgate.core.flow_writer import FlowWriter, Formula
from modelgate.core.model import Op
from modelgate.core.tables import each, renamed
from modelgate.formats.coreml import layer_formulas
from modelgate.formats.coreml.network import NetworkLayer
from modelgate.formats.coreml.program import Operation
from modelgate.formats.coreml.shapes.operations import numbers, place, setting


def _operand(flow: FlowWriter, name: str) -> int:
    if (index := place(flow.step, name)) is None:
        raise OperandError(f"its argument {name} is missing")
    return flow[index]


def _binary(kind: str, other: str = "y") -> Formula:
    return lambda flow: flow.node(kind, _operand(flow, "x"), _operand(flow, other))


def _window(flow: FlowWriter, kernel: Sequence[Any]) -> Window:
    step = flow.step
    kind = step.attr("pad_type", "valid").lower()
    padding = numbers(step, "pad", ())[::2] if kind == "custom" else kind if kind.startswith("same") else None
    strides, dilations = (numbers(step, name, ()) for name in ("strides", "dilations"))
    return Window(windows.channels_first(flow), kernel, strides, dilations, padding)


def _convolution(flow: FlowWriter) -> int:
    window = _window(flow, flow.step.dims(1)[2:])
    return formulas.biased(flow, windows.convolution(flow, 1, windows.OUTPUTS_FIRST, window), 2)


def _transposed_convolution(flow: FlowWriter) -> int:
    strides = numbers(flow.step, "strides", ())
    return formulas.biased(flow, windows.transposed_convolution(flow, 0, 1, windows.INPUTS_FIRST, strides), 2)


def _pool(flow: FlowWriter, kind: str) -> int:
    window = _window(flow, numbers(flow.step, "kernel_sizes"))
    return windows.pool(flow, kind, window, not setting(flow.step, "exclude_padding_from_average", False))


def _normalized(flow: FlowWriter) -> int:
    step = flow.step
    x = formulas.standardized(flow, flow[0], setting(step, "epsilon", 1e-5))
    return formulas.scaled_and_shifted(flow, x, place(step, "gamma"), place(step, "beta"))


def _batch_norm(flow: FlowWriter) -> int:
    places = [place(flow.step, name) for name in ("gamma", "beta", "mean", "variance")]
    return formulas.batch_norm(flow, places, setting(flow.step, "epsilon", 1e-5))


def _alpha_and_beta(flow: FlowWriter, alpha: float, beta: float) -> tuple[Any, Any]:
    return setting(flow.step, "alpha", alpha), setting(flow.step, "beta", beta)


def _slice(flow: FlowWriter) -> int:
    step = flow.step
    starts = numbers(step, "begin")
    bounds = starts, numbers(step, "end"), numbers(step, "stride", (1,) * len(starts))
    from_start, to_end, dropped = (numbers(step, f"{name}_mask", ()) for name in ("begin", "end", "squeeze"))
    return rearranging.strided(flow, bounds, from_start, to_end, (), (), dropped)


def _concat(flow: FlowWriter) -> int:
    details = flow.step.op.details
    if not isinstance(details, Operation) or setting(flow.step, "interleave", False):
        raise UnknownError
    return rearranging.joined(flow, [flow[index] for index in details.places.get("values", ())])


def _pad(flow: FlowWriter) -> int:
    step = flow.step
    pads, mode = numbers(step, "pad"), step.attr("mode", "constant").replace("replicate", "edge")
    return windows.pad(flow, pads[::2], pads[1::2], mode, setting(step, "constant_val", 0.0))


def _quantize(flow: FlowWriter) -> int:
    # The zero point is a byte, whose value shape inference does not keep.
    return flow[0] if flow.is_constant(flow[0]) else flow.node("quantize", flow[0], size=255)


_TABLE: dict[str, Formula] = {
    **{name: _binary(kind) for name, kind in renamed("add sub mul real_div=div pow maximum=max minimum=min").items()},
    **formulas.unary("abs sqrt exp log erf square inverse=reciprocal softplus"),
    **formulas.reductions("mean=mean sum=sum max=largest l2_norm=norm", "reduce_"),
    "rsqrt": lambda flow: formulas.rsqrt(flow, flow[0]),
    "conv": _convolution,
    "conv_transpose": _transposed_convolution,
    "linear": lambda flow: formulas.biased(flow, formulas.product(flow, flow[0], flow[1], (False, True)), 2),
    "matmul": lambda flow: formulas.product(
        flow, flow[0], flow[1], (setting(flow.step, "transpose_x", False), setting(flow.step, "transpose_y", False))
    ),
    "scaled_dot_product_attention": lambda flow: formulas.attention(flow, None, place(flow.step, "attn_mask")),
    "gather": lambda flow: rearranging.gathered(flow, setting(flow.step, "axis", 0)),
    "max_pool": partial(_pool, kind="max_pool"),
    "avg_pool": partial(_pool, kind="average_pool"),
    "clip": lambda flow: flow.node("min", flow.node("max", flow[0], _operand(flow, "alpha")), _operand(flow, "beta")),
    "threshold": _binary("max", "alpha"),
    "leaky_relu": lambda flow: formulas.leaky(flow, flow[0], setting(flow.step, "alpha", 0.01)),
    "thresholded_relu": lambda flow: formulas.thresholded(flow, flow[0], setting(flow.step, "alpha", 1.0)),
    "prelu": _binary("leaky", "alpha"),
    "elu": _binary("elu", "alpha"),
    "silu": lambda flow: formulas.swish(flow, flow[0]),
    "sigmoid_hard": lambda flow: formulas.hard_sigmoid(flow, flow[0], *_alpha_and_beta(flow, 0.2, 0.5)),
    "linear_activation": lambda flow: formulas.affine(flow, flow[0], *_alpha_and_beta(flow, 1.0, 0.0)),
    "softmax": lambda flow: formulas.softmax(flow, flow[0], setting(flow.step, "axis", -1)),
    "batch_norm": _batch_norm,
    **each("layer_norm instance_norm", _normalized),
    "l2_norm": lambda flow: formulas.unit_length(flow, range(len(flow.step.dims(0)))[-3:]),
    "select": lambda flow: formulas.select(flow, *(_operand(flow, name) for name in ("cond", "a", "b"))),
    "transpose": lambda flow: rearranging.transposed(flow, numbers(flow.step, "perm")),
    "slice_by_index": _slice,
    "slice_by_size": lambda flow: rearranging.by_size(flow, numbers(flow.step, "begin"), numbers(flow.step, "size")),
    "reverse": lambda flow: rearranging.reversed_along(flow, numbers(flow.step, "axes")),
    "split": rearranging.split,
    **each("concat stack", _concat),
    "pad": _pad,
    **each("upsample_bilinear resize_bilinear", partial(windows.resize, mode="linear")),
    **each("upsample_nearest_neighbor resize_nearest_neighbor", partial(windows.resize, mode="nearest")),
    "quantize": _quantize,
    # Both of a classifier's results come from its scores.
    "classify": lambda flow: [flow.node("other", scores := _operand(flow, "probabilities")), scores],
}


def formula(op: Op) -> Formula | None:
    return (layer_formulas.TABLE if isinstance(op.details, NetworkLayer) else _TABLE).get(op.type)
