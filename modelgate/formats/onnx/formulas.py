"""What ONNX's operators compute, and those that ONNX Runtime's optimizer and quantizers write."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from modelgate.analysis.function import formulas, rearranging, windows
from modelgate.analysis.function.windows import Window
from modelgate.core.facts import UnknownError, paired
from modelgate.core.flow_writer import FlowWriter, Formula
from modelgate.core.model import Op
from modelgate.core.tables import each

_MS = "com.microsoft::"
_SAMPLINGS = {"pytorch_half_pixel": "half_pixel"}


def _window(flow: FlowWriter, kernel: Sequence[Any]) -> Window:
    step = flow.step
    axes = range(1, len(kernel) + 1) if step.attr("channels_last") else windows.channels_first(flow)
    automatic = {"SAME_UPPER": "same", "SAME_LOWER": "same_lower"}.get(step.attr("auto_pad", ""))
    padding = automatic or step.attr("pads", ())[: len(kernel)]
    return Window(axes, kernel, step.attr("strides", ()), step.attr("dilations", ()), padding)


def _convolution(flow: FlowWriter, kernel: int = 1, bias: int | None = 2) -> int:
    window = _window(flow, flow.step.dims(kernel)[2:])
    return formulas.biased(flow, windows.convolution(flow, kernel, windows.OUTPUTS_FIRST, window), bias)


def _transposed_convolution(flow: FlowWriter) -> int:
    strides = flow.step.attr("strides", ())
    return formulas.biased(flow, windows.transposed_convolution(flow, 0, 1, windows.INPUTS_FIRST, strides), 2)


def _pool(flow: FlowWriter, kind: str) -> int:
    window = _window(flow, flow.step.integers("kernel_shape"))
    return windows.pool(flow, kind, window, flow.step.attr("count_include_pad"))


def _gemm(flow: FlowWriter, kernel: int = 1, bias: int | None = 2) -> int:
    step = flow.step
    if step.attr("transBatchA") or step.attr("transBatchB"):
        raise UnknownError
    x = formulas.product(flow, flow[0], flow[kernel], (step.attr("transA"), step.attr("transB")))
    x = formulas.affine(flow, x, step.attr("alpha", 1.0))
    if bias is None or not flow.has(bias):
        return x
    return flow.node("add", x, formulas.affine(flow, flow[bias], step.attr("beta", 1.0)))


def _packed_product(flow: FlowWriter) -> int:
    if (stored := flow.stored.get(flow[1])) is None:
        raise UnknownError
    kernel = flow.constant(stored._replace(shape=(flow.step.typed("N", int), flow.step.typed("K", int))))
    return formulas.biased(flow, flow.layer(flow[0], kernel, windows.OUTPUTS_FIRST), 5)


def _fused(flow: FlowWriter, x: int) -> int:
    """Applies the activation that is fused into a convolution or a Gemm."""
    step = flow.step
    name = step.attr("activation", "")
    parameters = [*step.attr("activation_params", ()), step.attr("activation_alpha"), step.attr("activation_beta")]
    first, second = parameters[:2]
    flow.label = f"{name} (fused)"
    if name == "Clip":
        return formulas.clip(flow, x, first, second)
    if name == "HardSigmoid":
        return formulas.hard_sigmoid(flow, x, first, second)
    if name == "LeakyRelu":
        return formulas.leaky(flow, x, first)
    return formulas.activation(flow, x, {"HardSwish": "hard_swish"}.get(name, name.lower())) if name else x


def _clip(flow: FlowWriter) -> int:
    x = formulas.clip(flow, flow[0], flow.step.attr("min"), flow.step.attr("max"))
    x = flow.node("max", x, flow[1]) if flow.has(1) else x
    return flow.node("min", x, flow[2]) if flow.has(2) else x


def _softmax(flow: FlowWriter, kind: str = "softmax") -> int:
    step = flow.step
    if step.attr("opset", step.version) >= 13 or step[0].rank is None:
        return formulas.softmax(flow, flow[0], step.attr("axis", -1), kind)
    # Earlier operator sets take all axes from the given one on.
    return formulas.softmax(flow, flow[0], range(len(step.dims(0)))[step.attr("axis", 1) :], kind)


def _normalized(flow: FlowWriter, centered: bool = True) -> int:
    x = formulas.standardized(flow, flow[0], flow.step.attr("epsilon", 1e-5), centered)
    return formulas.scaled_and_shifted(flow, x, 1, 2)


def _skip_normalized(flow: FlowWriter, centered: bool = True) -> list[int]:
    total = formulas.biased(flow, flow.node("add", flow[0], flow[1]), 4 if centered else 3)
    x = formulas.standardized(flow, total, flow.step.attr("epsilon", 1e-12), centered)
    return [formulas.scaled_and_shifted(flow, x, 2, 3 if centered else None), flow.table(), flow.table(), total]


def _unit_length(flow: FlowWriter) -> int:
    if flow.step.attr("p", 2) != 2:
        raise UnknownError
    return formulas.unit_length(flow, flow.step.attr("axis", -1))


def _slice(flow: FlowWriter) -> int:
    step = flow.step
    if not step.has(1):
        starts, stops, axes = step.integers("starts"), step.integers("ends"), step.attr("axes", ())
    else:
        starts, stops, axes = step.values(1), step.values(2), step.values(3) if step.has(3) else ()
    strides = step.values(4) if step.has(4) else (1,) * len(starts)
    rows = paired(axes or range(len(starts)), starts, stops, strides)
    return rearranging.cut(flow, {axis: (start, stop, by) for axis, start, stop, by in rows})


def _gather_rows(flow: FlowWriter) -> int:
    if flow.step.size(1, -1) != 1 or flow.step.attr("batch_dims"):
        raise UnknownError
    return rearranging.gathered(flow, 0)


def _pad(flow: FlowWriter) -> int:
    step = flow.step
    pads = step.values(1) if step.has(1) else step.integers("pads")
    value = step.scalar(2) if step.has(2) else step.attr("value", 0.0)
    return windows.pad(flow, pads[: len(pads) // 2], pads[len(pads) // 2 :], step.attr("mode", "constant"), value)


def _resize(flow: FlowWriter) -> int:
    step = flow.step
    sampling = step.attr("coordinate_transformation_mode", "half_pixel" if step.version > 10 else "asymmetric")
    return windows.resize(flow, step.attr("mode", "nearest").removeprefix("bi"), _SAMPLINGS.get(sampling, sampling))


def _quantized(flow: FlowWriter, x: int, scale: int) -> int:
    """Notes the range that the operator's input at the index `scale`, and the zero point after it, give its result."""
    step = flow.step
    if not step.has(scale) or step[scale].elements != 1:
        return x
    zero_point = _byte(flow, scale + 1) if step.has(scale + 1) else 0
    dtype = step[scale + 1].dtype if step.has(scale + 1) else "uint8"
    return formulas.quantized(flow, x, step.scalar(scale), zero_point, dtype)


def _byte(flow: FlowWriter, index: int) -> Any:
    """Returns a stored integer, also of 8 bits, whose value shape inference does not keep."""
    stored = flow.stored.get(flow[index])
    if stored is None or stored.weight.values is None or stored.weight.dtype not in ("int8", "uint8"):
        return flow.step.scalar(index)
    return int.from_bytes(next(stored.weight.values.read(8), b"")[:1], "little", signed=stored.weight.dtype == "int8")


def _quantizing(formula: Any, scale: int) -> Formula:
    return lambda flow: _quantized(flow, formula(flow), scale)


def _product_or_scale(flow: FlowWriter) -> int:
    """Multiplies, unless by the scale of a dynamic quantization, which the real values of the operands include."""
    scales = [node for node in flow.given if flow.nodes[node].kind == "dynamic_scale"]
    if not scales:
        return flow.node("mul", flow[0], flow[1])
    other = flow[1] if flow[0] == scales[0] else flow[0]
    return scales[0] if flow.is_constant(other) else other


_TABLE: dict[str, Formula] = {
    **formulas.binary("Add Sub Div Pow Max Min Sum=add PRelu=leaky"),
    **formulas.unary("Neg Abs Sqrt Exp Log Erf Reciprocal Softplus"),
    **formulas.reductions(
        "ReduceMean=mean ReduceSum=sum ReduceMax=largest ReduceL2=norm GlobalAveragePool=mean GlobalMaxPool=largest"
    ),
    **each("Expand Dropout", formulas.same),
    "Flatten": lambda flow: rearranging.reshaped(flow, flow[0]),
    **each("IsNaN IsInf", formulas.mask),
    "ThresholdedRelu": lambda flow: formulas.thresholded(flow, flow[0], flow.step.attr("alpha", 1.0)),
    "GatherND": _gather_rows,
    "Mul": _product_or_scale,
    "Conv": _convolution,
    "ConvInteger": partial(_convolution, bias=None),
    "ConvTranspose": _transposed_convolution,
    "Gemm": _gemm,
    **each("MatMul MatMulInteger", partial(_gemm, bias=None)),
    "Einsum": formulas.einsum,
    "Gather": lambda flow: rearranging.gathered(flow, flow.step.attr("axis", 0)),
    "MaxPool": partial(_pool, kind="max_pool"),
    "AveragePool": partial(_pool, kind="average_pool"),
    "Clip": _clip,
    "LeakyRelu": lambda flow: formulas.leaky(flow, flow[0], flow.step.attr("alpha", 0.01)),
    "Elu": lambda flow: formulas.elu(flow, flow[0], flow.step.attr("alpha", 1.0)),
    "Selu": formulas.selu,
    "Swish": lambda flow: formulas.swish(flow, flow[0], flow.step.attr("alpha", 1.0)),
    "HardSigmoid": lambda flow: formulas.hard_sigmoid(
        flow, flow[0], flow.step.attr("alpha", 0.2), flow.step.attr("beta", 0.5)
    ),
    "Softmax": _softmax,
    "LogSoftmax": partial(_softmax, kind="log_softmax"),
    "BatchNormalization": lambda flow: formulas.batch_norm(flow, (1, 2, 3, 4), flow.step.attr("epsilon", 1e-5)),
    **each("LayerNormalization InstanceNormalization GroupNormalization", _normalized),
    **each("RMSNormalization SimplifiedLayerNormalization", partial(_normalized, centered=False)),
    "LpNormalization": _unit_length,
    "Where": lambda flow: formulas.select(flow, flow[0], flow[1], flow[2]),
    "Transpose": lambda flow: rearranging.transposed(flow, flow.step.attr("perm", ())),
    "Slice": _slice,
    "Split": rearranging.split,
    "Concat": rearranging.concat,
    "Pad": _pad,
    **each("Resize Upsample", _resize),
    "DynamicQuantizeLinear": lambda flow: [flow[0], flow.node("dynamic_scale", flow[0]), flow.table()],
    "QLinearMatMul": _quantizing(partial(_gemm, kernel=3, bias=None), 6),
    **{f"{domain}QuantizeLinear": _quantizing(formulas.same, 1) for domain in ("", _MS)},
    **{f"{domain}QLinearConv": _quantizing(partial(_convolution, kernel=3, bias=8), 6) for domain in ("", _MS)},
}
_RUNTIME: dict[str, Formula] = {
    "FusedConv": lambda flow: _fused(flow, formulas.biased(flow, _convolution(flow), 3)),
    "FusedGemm": lambda flow: _fused(flow, _gemm(flow)),
    **each("FusedMatMul TransposeMatMul", partial(_gemm, bias=None)),
    "DynamicQuantizeMatMul": partial(_gemm, bias=4),
    "MatMulIntegerToFloat": partial(_gemm, bias=6),
    "MatMulNBits": _packed_product,
    **each("BiasGelu FastGelu", lambda flow: flow.node("gelu", formulas.biased(flow, flow[0], 1))),
    "QuickGelu": lambda flow: formulas.swish(flow, flow[0], flow.step.attr("alpha", 1.702)),
    "SkipLayerNormalization": _skip_normalized,
    "SkipSimplifiedLayerNormalization": partial(_skip_normalized, centered=False),
    "QGemm": _quantizing(partial(_gemm, kernel=3, bias=6), 7),
    "QLinearAdd": _quantizing(lambda flow: flow.node("add", flow[0], flow[3]), 6),
    "QLinearMul": _quantizing(lambda flow: flow.node("mul", flow[0], flow[3]), 6),
    "QLinearSigmoid": _quantizing(lambda flow: flow.node("sigmoid", flow[0]), 3),
    "QLinearLeakyRelu": _quantizing(_TABLE["LeakyRelu"], 3),
    "QLinearSoftmax": _quantizing(_softmax, 3),
    "QLinearAveragePool": _quantizing(_TABLE["AveragePool"], 3),
    "QLinearGlobalAveragePool": _quantizing(_TABLE["GlobalAveragePool"], 3),
    "QLinearConcat": _quantizing(lambda flow: rearranging.joined(flow, flow.given[2::3]), 0),
}
_TABLE |= {_MS + name: own for name, own in _RUNTIME.items()}


def formula(op: Op) -> Formula | None:
    return _TABLE.get(op.type)
