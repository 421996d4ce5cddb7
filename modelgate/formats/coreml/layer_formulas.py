"""What the layers of a neural network compute."""

from functools import partial
from typing import Any

from modelgate.analysis.function import formulas, rearranging, windows
from modelgate.analysis.function.windows import Window
from modelgate.core.facts import Step, UnknownError
from modelgate.core.flow_writer import FlowWriter, Formula
from modelgate.core.tables import each

_SPATIAL = (-2, -1)
# By a unary layer's type. The others have formulas of their own.
_UNARY = {0: "sqrt", 2: "reciprocal", 4: "exp", 5: "log", 6: "abs"}
_RSQRT, _POWER, _THRESHOLD = 1, 3, 7


def _window(step: Step) -> Window:
    padding: Any = step.attr("padding", ())[::2] or step.attr("paddingAmounts", ())
    if step.attr("same"):
        padding = "same_lower" if step.attr("asymmetry") else "same"
    kernel = step.attr("kernelSize", ()) or (3, 3)
    return Window(_SPATIAL, kernel, step.attr("stride", ()), step.attr("dilationFactor", ()), padding)


def _convolution(flow: FlowWriter) -> int:
    step = flow.step
    if step.attr("isDeconvolution"):
        x = windows.transposed_convolution(flow, 0, 1, windows.INPUTS_FIRST, step.attr("stride", ()))
    else:
        x = windows.convolution(flow, 1, windows.OUTPUTS_FIRST, _window(step))
    return formulas.biased(flow, x, 2)


def _pool(flow: FlowWriter) -> int:
    step = flow.step
    if (kind := {0: "max_pool", 1: "average_pool"}.get(step.attr("type", 0))) is None:
        raise UnknownError
    if step.attr("globalPooling"):
        return windows.adaptive_pool(flow, kind, 2)
    return windows.pool(flow, kind, _window(step), not step.attr("excludePadding"))


def _dense(flow: FlowWriter) -> int:
    return formulas.biased(flow, flow.layer(flow[0], flow[1], windows.OUTPUTS_FIRST), 2)


def _batched_product(flow: FlowWriter) -> int:
    step = flow.step
    if step.attr("inputChannels"):
        return _dense(flow)
    return formulas.product(flow, flow[0], flow[1], (step.attr("transposeA"), step.attr("transposeB")))


def _activation(flow: FlowWriter) -> int:
    step, x = flow.step, flow[0]
    flow.label = name = step.attr("function", "")
    alpha, beta = step.attr("alpha"), step.attr("beta")
    if name == "linear":
        return formulas.affine(flow, x, alpha, beta)
    if name == "hard_sigmoid":
        return formulas.hard_sigmoid(flow, x, alpha, beta)
    if name == "leaky_relu":
        return formulas.leaky(flow, x, alpha)
    if name == "elu":
        return formulas.elu(flow, x, alpha)
    if name == "thresholded_relu":
        return formulas.thresholded(flow, x, alpha)
    if name == "prelu":
        return flow.node("leaky", x, flow[1])
    return flow.node(name, x) if name == "softplus" else formulas.activation(flow, x, name)


def _unary(flow: FlowWriter) -> int:
    step = flow.step
    x, kind = formulas.affine(flow, flow[0], step.attr("scale") or 1, step.attr("shift")), step.attr("type", 0)
    if kind in (_POWER, _THRESHOLD):
        return flow.node("pow" if kind == _POWER else "max", x, formulas.number(flow, step.attr("alpha")))
    if kind == _RSQRT:
        return formulas.rsqrt(flow, x)
    if kind not in _UNARY:
        raise UnknownError
    return flow.node(_UNARY[kind], x)


def _with_alpha(flow: FlowWriter, kind: str) -> int:
    """Combines the inputs, or a lone input with the layer's `alpha`."""
    operands = flow.given
    return formulas.combined(flow, kind, operands if operands[1:] else [flow[0], flow.number(flow.step.attr("alpha"))])


def _batch_norm(flow: FlowWriter) -> int:
    epsilon = flow.step.attr("epsilon") or 1e-5
    if flow.step.attr("computeMeanVar"):
        return formulas.scaled_and_shifted(flow, formulas.standardized(flow, flow[0], epsilon), 1, 2)
    return formulas.batch_norm(flow, (1, 2, 3, 4), epsilon)


def _slice(flow: FlowWriter) -> int:
    step = flow.step
    bounds = [step.attr(name, ()) for name in ("beginIds", "endIds", "strides")]
    from_start, to_end, dropped = (step.attr(f"{name}Masks", ()) for name in ("begin", "end", "squeeze"))
    return rearranging.strided(flow, bounds, from_start, to_end, (), (), dropped)


def _reverse(flow: FlowWriter) -> int:
    return rearranging.reversed_along(flow, [axis for axis, flag in enumerate(flow.step.attr("axes", ())) if flag])


def _pad(flow: FlowWriter) -> int:
    step = flow.step
    if step.attr("padToGivenOutputSizeMode") or flow.has(1):
        raise UnknownError
    amounts = step.attr("padAmounts", ())
    return windows.pad(flow, amounts[::2], amounts[1::2], "constant", step.attr("value"))


def _variance(flow: FlowWriter) -> int:
    if not flow.step.attr("normalizeVariance"):
        raise UnknownError
    return formulas.standardized(flow, flow[0], flow.step.attr("epsilon") or 1e-6)


def _concat(flow: FlowWriter) -> int:
    if flow.step.attr("interleave"):
        raise UnknownError
    return rearranging.concat(flow)


TABLE: dict[str, Formula] = {
    **formulas.binary(
        "max min addBroadcastable=add subtractBroadcastable=sub multiplyBroadcastable=mul divideBroadcastable=div "
        "powBroadcastable=pow maxBroadcastable=max minBroadcastable=min"
    ),
    **formulas.unary("erf"),
    **formulas.reductions("Mean=mean Sum=sum Max=largest L2=norm", "reduce"),
    **each("broadcastToLike broadcastToStatic broadcastToDynamic", formulas.same),
    "add": partial(_with_alpha, kind="add"),
    "multiply": partial(_with_alpha, kind="mul"),
    "scale": lambda flow: formulas.scaled_and_shifted(flow, flow[0], 1, 2),
    "bias": lambda flow: formulas.biased(flow, flow[0], 1),
    "unary": _unary,
    "convolution": _convolution,
    **each("innerProduct embedding embeddingND", _dense),
    "batchedMatmul": _batched_product,
    "gather": lambda flow: rearranging.gathered(flow, flow.step.attr("axis", 0)),
    "pooling": _pool,
    "activation": _activation,
    "clip": lambda flow: formulas.clip(flow, flow[0], flow.step.attr("minVal"), flow.step.attr("maxVal")),
    "softmax": lambda flow: formulas.softmax(flow, flow[0], -3 if (flow.step[0].rank or 0) > 2 else -1),
    "softmaxND": lambda flow: formulas.softmax(flow, flow[0], flow.step.attr("axis", 0)),
    "batchnorm": _batch_norm,
    "layerNormalization": lambda flow: formulas.scaled_and_shifted(
        flow, formulas.standardized(flow, flow[0], flow.step.attr("epsilon")), 1, 2
    ),
    "l2normalize": lambda flow: formulas.unit_length(flow, range(len(flow.step.dims(0)))[-3:]),
    "whereBroadcastable": lambda flow: formulas.select(flow, flow[0], flow[1], flow[2]),
    "transpose": lambda flow: rearranging.transposed(flow, flow.step.attr("axes", ())),
    "sliceStatic": _slice,
    "reverse": _reverse,
    "constantPad": _pad,
    "upsample": lambda flow: windows.resize(flow, "linear" if flow.step.attr("mode") else "nearest"),
    "resizeBilinear": partial(windows.resize, mode="linear"),
    "mvn": _variance,
    **each("split splitND", rearranging.split),
    **each("concat concatND stack", _concat),
}
