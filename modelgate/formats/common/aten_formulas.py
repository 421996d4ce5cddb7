"""What PyTorch's operators compute."""

import math
from functools import partial
from typing import Any

from modelgate.analysis.function import formulas, rearranging, windows
from modelgate.analysis.function.windows import Window
from modelgate.analysis.shapes.algebra import axis_of
from modelgate.core.facts import UnknownError, whole
from modelgate.core.flow_writer import FlowWriter, Formula
from modelgate.core.model import Op
from modelgate.core.tables import each
from modelgate.formats.common import aten


def _argument(flow: FlowWriter, place: int, name: str, default: Any = None) -> Any:
    """Returns an argument that is no tensor: by its name, or by its place in a format that numbers them."""
    attributes = flow.step.op.attributes
    value = attributes.get(name, attributes.get(str(place)))
    return default if value is None or value == () else value


def _operand(flow: FlowWriter, place: int, name: str = "other") -> int:
    return flow[place] if flow.has(place) else formulas.number(flow, _argument(flow, place, name))


def _for_each_axis(flow: FlowWriter, place: int, name: str, default: Any) -> tuple[Any, ...]:
    value = _argument(flow, place, name, default)
    listed = value if isinstance(value, tuple) else (value,)
    return listed * len(windows.channels_first(flow)) if len(listed) == 1 else listed


def _sum(flow: FlowWriter, kind: str) -> int:
    return flow.node(kind, flow[0], formulas.affine(flow, _operand(flow, 1), _argument(flow, 2, "alpha", 1)))


def _divide(flow: FlowWriter) -> int:
    if _argument(flow, 2, "rounding_mode"):
        raise UnknownError
    return flow.node("div", flow[0], _operand(flow, 1))


def _convolution(flow: FlowWriter, transposed: bool = False) -> int:
    strides = _for_each_axis(flow, 3, "stride", 1)
    if transposed or _argument(flow, aten.TRANSPOSED_FLAG, "transposed") is True:
        return formulas.biased(flow, windows.transposed_convolution(flow, 0, 1, windows.INPUTS_FIRST, strides), 2)
    padding: Any = _for_each_axis(flow, 4, "padding", 0)
    padding = {"same": "same", "valid": None}.get(padding[0], padding) if padding else None
    dilations = _for_each_axis(flow, 5, "dilation", 1)
    window = Window(windows.channels_first(flow), flow.step.dims(1)[2:], strides, dilations, padding)
    return formulas.biased(flow, windows.convolution(flow, 1, windows.OUTPUTS_FIRST, window), 2)


def _pool(flow: FlowWriter, kind: str) -> int:
    kernel = _for_each_axis(flow, 1, "kernel_size", None)
    strides, padding = _for_each_axis(flow, 2, "stride", kernel), _for_each_axis(flow, 3, "padding", 0)
    dilations = _for_each_axis(flow, 4, "dilation", 1) if kind == "max_pool" else None
    window = Window(windows.channels_first(flow), kernel, strides, dilations, padding)
    return windows.pool(flow, kind, window, _argument(flow, 5, "count_include_pad", True))


def _added_product(flow: FlowWriter) -> int:
    x = formulas.affine(flow, formulas.product(flow, flow[1], flow[2]), _argument(flow, 4, "alpha", 1))
    return flow.node("add", x, formulas.affine(flow, flow[0], _argument(flow, 3, "beta", 1)))


def _attention(flow: FlowWriter) -> int:
    scale = _argument(flow, 6, "scale")
    mask = 3 if list(flow.step.op.attributes)[3:4] in (["attn_mask"], ["3"]) else None
    return formulas.attention(flow, None if scale is None else formulas.number(flow, scale), mask)


def _batch_norm(flow: FlowWriter, epsilon: int) -> int:
    if _argument(flow, 5, "training") is True:
        raise UnknownError
    return formulas.batch_norm(flow, (1, 2, 3, 4), _argument(flow, epsilon, "eps"))


def _normalized(flow: FlowWriter, scale: int, epsilon: int) -> int:
    x = formulas.standardized(flow, flow[0], _argument(flow, epsilon, "eps", 1e-5))
    return formulas.scaled_and_shifted(flow, x, scale, scale + 1)


def _norm(flow: FlowWriter) -> int:
    if _argument(flow, 1, "ord", 2) != 2:
        raise UnknownError
    return formulas.reduced(flow, "norm", flow[0])


def _clamp(flow: FlowWriter) -> int:
    if len(flow.given) > 1:
        raise UnknownError
    return formulas.clip(flow, flow[0], _argument(flow, 1, "min"), _argument(flow, 2, "max"))


def _swapped(flow: FlowWriter) -> int:
    order = list(range(len(flow.step.dims(0))))
    first, second = (axis_of(_argument(flow, 1 + at, f"dim{at}"), len(order)) for at in (0, 1))
    order[first], order[second] = order[second], order[first]
    return rearranging.transposed(flow, order)


def _slice(flow: FlowWriter) -> int:
    if flow.step.result.elements is None:
        raise UnknownError
    bounds = _argument(flow, 2, "start"), _argument(flow, 3, "end"), _argument(flow, 4, "step", 1)
    return rearranging.cut(flow, {_argument(flow, 1, "dim", 0): bounds})


def _select(flow: FlowWriter) -> int:
    if not isinstance(index := _argument(flow, 2, "index"), int):
        raise UnknownError
    return rearranging.cut(flow, {_argument(flow, 1, "dim", 0): (index, index + 1 or None, 1)})


def _equal(flow: FlowWriter) -> int:
    """Follows only the test for minus infinity with which a safe softmax finds rows that are all masked."""
    if _argument(flow, 1, "other") not in (-math.inf, "-Infinity"):
        raise UnknownError
    return formulas.mask(flow)


def _index(flow: FlowWriter) -> int:
    """Follows one list of indices that reorders an axis. The file does not say which axis, so its size must."""
    shape, last = flow.step.dims(0), len(flow.operands) - 1
    if len(flow.given) != 2 or shape != flow.step.result.shape or shape.count(flow.step[last].elements) != 1:
        raise UnknownError
    return rearranging.gathered(flow, shape.index(flow.step[last].elements), last)


def _pad(flow: FlowWriter, value: int) -> int:
    # The last axis comes first.
    pads = whole(_argument(flow, 1, "pad", ()))[::-1]
    mode = flow.step.attr("mode", "constant").replace("replicate", "edge")
    return windows.pad(flow, pads[1::2], pads[::2], mode, _argument(flow, value, "value", 0))


def _bilinear(flow: FlowWriter) -> int:
    return windows.resize(flow, "linear", "align_corners" if _argument(flow, 2, "align_corners") else "half_pixel")


def _quantize(flow: FlowWriter) -> int:
    scale, zero_point = _argument(flow, 1, "scale"), _argument(flow, 2, "zero_point")
    return formulas.quantized(flow, flow[0], scale, zero_point, flow.step.result.dtype)


_TABLE: dict[str, Formula] = {
    **formulas.binary("maximum=max minimum=min prelu=leaky"),
    **formulas.unary("neg abs sqrt exp log erf reciprocal square"),
    **formulas.reductions("mean=mean sum=sum amax=largest"),
    **each("expand expand_as dropout feature_dropout unflatten view_as _unsafe_view", formulas.same),
    **{kind: partial(_sum, kind=kind) for kind in ("add", "sub")},
    "rsub": lambda flow: flow.node("sub", _operand(flow, 1), flow[0]),
    "mul": lambda flow: flow.node("mul", flow[0], _operand(flow, 1)),
    "div": _divide,
    "pow": lambda flow: flow.node("pow", flow[0], _operand(flow, 1, "exponent")),
    "rsqrt": lambda flow: formulas.rsqrt(flow, flow[0]),
    **each("isnan isinf full_like zeros_like ones_like", formulas.mask),
    "eq": _equal,
    "index": _index,
    "scalar_tensor": lambda flow: formulas.number(flow, _argument(flow, 0, "s")),
    **each("conv1d conv2d conv3d convolution", _convolution),
    **each("conv_transpose1d conv_transpose2d conv_transpose3d", partial(_convolution, transposed=True)),
    "linear": lambda flow: formulas.biased(flow, formulas.product(flow, flow[0], flow[1], (False, True)), 2),
    **each("mm bmm matmul", lambda flow: formulas.product(flow, flow[0], flow[1])),
    **each("addmm baddbmm", _added_product),
    "einsum": formulas.einsum,
    "scaled_dot_product_attention": _attention,
    "embedding": lambda flow: rearranging.gathered(flow, 0),
    **each("max_pool1d max_pool2d max_pool2d_with_indices", partial(_pool, kind="max_pool")),
    "avg_pool2d": partial(_pool, kind="average_pool"),
    "adaptive_avg_pool1d": partial(windows.adaptive_pool, kind="average_pool", rank=1),
    **each("adaptive_avg_pool2d _adaptive_avg_pool2d", partial(windows.adaptive_pool, kind="average_pool", rank=2)),
    "clamp": _clamp,
    "clamp_min": lambda flow: flow.node("max", flow[0], _operand(flow, 1, "min")),
    "hardtanh": lambda flow: formulas.clip(
        flow, flow[0], _argument(flow, 1, "min_val", -1), _argument(flow, 2, "max_val", 1)
    ),
    "leaky_relu": lambda flow: formulas.leaky(flow, flow[0], _argument(flow, 1, "negative_slope", 0.01)),
    "elu": lambda flow: formulas.affine(
        flow, formulas.elu(flow, flow[0], _argument(flow, 1, "alpha", 1)), _argument(flow, 2, "scale", 1)
    ),
    "selu": formulas.selu,
    "silu": lambda flow: formulas.swish(flow, flow[0]),
    "hardsigmoid": lambda flow: formulas.hard_sigmoid(flow, flow[0]),
    **each("softmax _softmax _safe_softmax", lambda flow: formulas.softmax(flow, flow[0], _argument(flow, 1, "dim"))),
    **each(
        "log_softmax _log_softmax",
        lambda flow: formulas.softmax(flow, flow[0], _argument(flow, 1, "dim"), "log_softmax"),
    ),
    **each("batch_norm native_batch_norm", partial(_batch_norm, epsilon=7)),
    "_native_batch_norm_legit_no_training": partial(_batch_norm, epsilon=6),
    **each("layer_norm native_layer_norm group_norm", partial(_normalized, scale=2, epsilon=4)),
    "native_group_norm": partial(_normalized, scale=1, epsilon=7),
    "rms_norm": lambda flow: formulas.scaled_and_shifted(
        flow, formulas.standardized(flow, flow[0], _argument(flow, 3, "eps"), centered=False), 2, None
    ),
    "linalg_vector_norm": _norm,
    "where": lambda flow: formulas.select(flow, flow[0], _operand(flow, 1, "self"), _operand(flow, 2)),
    "masked_fill": lambda flow: formulas.select(flow, flow[1], flow[0], flow.table()),
    "t": lambda flow: rearranging.transposed(flow, None),
    "transpose": _swapped,
    "permute": lambda flow: rearranging.transposed(flow, _argument(flow, 1, "dims")),
    "slice": _slice,
    "select": _select,
    "flip": lambda flow: rearranging.reversed_along(flow, _argument(flow, 1, "dims")),
    "index_select": lambda flow: rearranging.gathered(flow, _argument(flow, 1, "dim"), 2),
    **each("split split_with_sizes chunk unbind", rearranging.split),
    **each("cat concat stack", rearranging.concat),
    "pad": partial(_pad, value=3),
    "constant_pad_nd": partial(_pad, value=2),
    "upsample_nearest2d": partial(windows.resize, mode="nearest"),
    "upsample_bilinear2d": _bilinear,
    "quantize_per_tensor": _quantize,
}


def formula(op: Op) -> Formula | None:
    if not aten.is_stock(op.type) or aten.describe(op.type).family == "opaque":
        return None
    namespace, name = aten.split_name(op.type)
    is_of_tensors = namespace in ("aten", "prims", "quantized_decomposed")
    return _TABLE.get(name.removesuffix("_").removesuffix("_copy")) if is_of_tensors else None
