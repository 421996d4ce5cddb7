"""What a kernel allocates while it is prepared, by its shapes and types. The formulas are those of the kernels."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from modelgate.core import display, dtypes
from modelgate.core.model import Graph, Op, Tensor
from modelgate.formats.tflite.micro.cores import Core, up
from modelgate.formats.tflite.model import OperatorDetails

_QUANTIZED = ("int8", "int16")
# The channels that the depthwise kernel for MVE takes at a time.
_MVE_BLOCK = 124
# Past this many input channels, a transposed convolution runs as a plain one.
_REVERSED_FROM = 16


class UnsizedError(Exception):
    """The runtime refuses the operator, or what it allocates is not known. The message says which."""


class Needs(NamedTuple):
    persistent: Sequence[int] = ()
    scratch: Sequence[int] = ()


class KernelCall(NamedTuple):
    core: Core
    graph: Graph
    op: Op

    def input(self, place: int) -> Tensor:
        if (key := (*self.op.inputs[place:], None)[0]) is None:
            raise UnsizedError(f"lacks its input {place}")
        return self.graph.tensor(key)

    @property
    def output(self) -> Tensor:
        if (key := (*self.op.outputs, None)[0]) is None:
            raise UnsizedError("has no output")
        return self.graph.tensor(key)

    def option(self, name: str, default: Any = 1) -> Any:
        return self.op.attributes.get(name) or default

    def count(self, name: str) -> int:
        details = self.op.details
        if (found := details.counts().get(name, -1) if isinstance(details, OperatorDetails) else -1) < 0:
            raise UnsizedError(f"lacks its option {name}")
        return found


def sizes(tensor: Tensor, rank: int | None = None) -> tuple[int, ...]:
    shape = tuple(max(size, 1) if size else 0 for size in tensor.stored_shape or ())
    if rank not in (None, len(shape)):
        raise UnsizedError(f"needs {rank} dimensions, not {display.shape(shape)}")
    return shape


def elements(tensor: Tensor) -> int:
    return math.prod(sizes(tensor))


def byte_size(tensor: Tensor) -> int:
    """Returns a tensor's bytes in the arena, where an element takes at least one byte."""
    bits = 32 if tensor.dtype == "resource" else dtypes.BITS.get(tensor.dtype or "")
    if bits is None:
        raise UnsizedError(f"has the {tensor.dtype} tensor {display.shorten(tensor.name)}, which the runtime lacks")
    return elements(tensor) * max(bits // 8, 1)


def _kind(node: KernelCall, data: int = 0) -> str:
    """Returns the dtype that a matrix product or convolution computes in.

    Raises an error if no kernel has that dtype.
    """
    own, kernel = node.input(data).dtype, node.input(1).dtype
    if (own, kernel) != ("float32", "float32") and not (own in _QUANTIZED and kernel in ("int8", "int4", own)):
        raise UnsizedError(f"has {kernel} weights for {own} activations, which the runtime refuses")
    return own or ""


def _by_channel(node: KernelCall, channels: int) -> list[int]:
    """Returns the sizes of two buffers, which hold a multiplier and a shift for each channel."""
    return [4 * channels] * 2 if node.core.kernels == "reference" or _kind(node) in _QUANTIZED else []


def _unpacked(node: KernelCall) -> list[int]:
    return [elements(node.input(1))] if node.input(1).dtype == "int4" else []


def _padding(node: KernelCall, axis: int) -> int:
    side, kernel = "hw"[axis - 1], sizes(node.input(1), 4)[axis]
    span = (kernel - 1) * node.option(f"dilation_{side}_factor") + 1
    reach = (sizes(node.output, 4)[axis] - 1) * node.option(f"stride_{side}") + span
    return max(reach - sizes(node.input(0), 4)[axis], 0) // 2 if node.option("padding") == "SAME" else 0


def _is_dilated(node: KernelCall) -> bool:
    return any(node.option(f"dilation_{side}_factor") != 1 for side in "hw")


def _columns(node: KernelCall, depth: int) -> int:
    """Returns the scratch bytes of the general int8 convolution, which keeps a few columns of the image."""
    return 4 * up(depth, 16 if node.core.kernels == "mve" else 4)


def convolution(node: KernelCall) -> Needs:
    (_, height, width, depth), (channels, rows, columns, own_depth) = sizes(node.input(0), 4), sizes(node.input(1), 4)
    kind, persistent, size = _kind(node), _by_channel(node, channels), rows * columns * depth
    if node.core.kernels == "reference" or kind == "float32":
        return Needs(persistent, _unpacked(node))
    if kind == "int16":
        return Needs(persistent, [8 * up(size, 8) if node.core.kernels == "mve" else 4 * size])
    if (rows, columns, own_depth) == (1, 1, depth) and not _is_dilated(node):
        return Needs(persistent)
    stride, before, places = node.option("stride_w"), _padding(node, 2), sizes(node.output, 4)[2]
    is_row = (height, rows, own_depth, node.option("dilation_w_factor")) == (1, 1, depth, 1) and not stride * depth % 4
    # As in C, the remainder of a negative total is negative.
    odd = int(math.fmod((places - 1) * stride + columns - width, 2))
    left, right = (max(1, -(-padding // stride)) if padding else 0 for padding in (before, before + odd))
    if node.core.kernels == "mve" and is_row and left + right <= places:
        return Needs(persistent, [depth * max(columns + before, columns - 1 + (right if odd else before))])
    return Needs(persistent, [_columns(node, size)])


def depthwise(node: KernelCall) -> Needs:
    (batch, *_, depth), (_, rows, columns, channels) = sizes(node.input(0), 4), sizes(node.input(1), 4)
    kind, persistent, window = _kind(node), _by_channel(node, channels), rows * columns
    is_mve, is_int8 = node.core.kernels == "mve", node.input(1).dtype == "int8"
    if node.core.kernels == "reference" or kind != "int8":
        return Needs(persistent, _unpacked(node) if node.core.kernels == "reference" else ())
    if is_mve and is_int8 and depth == 1 < channels:
        is_point = window == 1 and not _is_dilated(node)
        return Needs(persistent, [window * channels + (0 if is_point else _columns(node, window))])
    if depth != channels or batch != 1 or _is_dilated(node) or (is_int8 and not is_mve and (rows, columns) == (3, 3)):
        return Needs(persistent)
    return Needs(persistent, [4 * _MVE_BLOCK * window if is_mve else 2 * depth * window])


def fully_connected(node: KernelCall) -> Needs:
    kind, kernel, shape = _kind(node), node.input(1), sizes(node.output)
    channels, depth = sizes(kernel, 2)
    is_per_channel = bool(kind != "float32" and kernel.quantization and len(kernel.quantization.scales) > 1)
    persistent = [4 * channels] * 2 * is_per_channel
    if node.core.kernels == "reference":
        return Needs(persistent, _unpacked(node))
    if kind == "int16" and is_per_channel:
        raise UnsizedError("is per-channel on int16 activations, which CMSIS-NN refuses")
    if (kind, kernel.dtype) != ("int8", "int8"):
        return Needs(persistent)
    if len(shape) > 2 and not depth % 4:
        return Needs(persistent, [] if is_per_channel else [8 * channels])
    sums = [4 * channels] * (node.core.kernels == "mve")
    is_constant = all(node.graph.tensor(key).weight for key in node.op.inputs[1:] if key is not None)
    return Needs(persistent + sums) if is_constant else Needs(persistent, sums)


def transposed_convolution(node: KernelCall) -> Needs:
    kind, (channels, rows, columns, depth) = _kind(node, 2), sizes(node.input(1), 4)
    persistent, down, across = [4 * channels] * 2, node.option("stride_h"), node.option("stride_w")
    if kind == "float32":
        return Needs(persistent)
    if kind == "int16":
        has_narrow_bias = any(node.graph.tensor(key).dtype == "int16" for key in node.op.inputs[3:] if key is not None)
        return Needs(persistent, [8 * elements(node.output), *[8 * channels] * has_narrow_bias])
    if node.core.kernels == "reference":
        return Needs(persistent, [4 * elements(node.output)])
    if depth > _REVERSED_FROM and max(down, across) <= 2:
        return Needs(persistent, [_columns(node, rows * columns * depth), elements(node.input(1))])
    line = (sizes(node.input(2), 4)[2] - 1) * across + max(columns, down)
    return Needs(persistent, [4 * channels * line * max(rows, down), 0])


def batch_matmul(node: KernelCall) -> Needs:
    """Returns what BATCH_MATMUL allocates: a persistent copy of each operand that has to be transposed."""
    kind, persistent = _kind(node), []
    for place in [0] * bool(node.option("adj_x", False)) + [1] * (not node.option("adj_y", False)):
        persistent += [node.core.eval_tensor, 4 + 4 * len(sizes(node.input(place))), byte_size(node.input(place))]
    persistent += [*new_shape(node).persistent, *[28] * (kind != "float32")]
    return Needs(
        persistent, [4 * size for size in sizes(node.output)[-1:] if (kind, node.core.kernels) == ("int8", "mve")]
    )


def average_pool(node: KernelCall) -> Needs:
    keeps_sums = node.core.kernels == "dsp" and node.input(0).dtype in _QUANTIZED
    return Needs((), [4 * sizes(node.input(0), 4)[3]] * keeps_sums)


def reduction(node: KernelCall) -> Needs:
    keeps_sums = node.op.type in ("MEAN", "SUM") and node.input(0).dtype in _QUANTIZED
    indices = [4 * len(sizes(node.input(0))), 4 * elements(node.input(1))]
    return Needs((), [4 * elements(node.output)] * keeps_sums + indices)


def svdf(node: KernelCall) -> Needs:
    (batch, _), (filters, _) = sizes(node.input(0), 2), sizes(node.input(1), 2)
    if _kind(node) != "int8":
        return Needs((), [4 * batch * filters])
    units = filters // node.option("rank")
    return Needs([4 * filters] * (node.core.kernels == "mve"), [4 * batch * filters, 4 * batch * units])


def lstm(node: KernelCall) -> Needs:
    kind, cell = _kind(node), node.input(19)
    if node.core.kernels == "reference" or kind == "float32":
        return Needs((), [byte_size(cell)] * 4)
    return Needs([(4 if kind == "int8" else 8) * sizes(node.input(1), 2)[0]] * 8, [byte_size(cell)] * 3)


def new_shape(node: KernelCall) -> Needs:
    return Needs([4 + 4 * len(sizes(node.output))])


def dequantize(node: KernelCall) -> Needs:
    if node.input(0).dtype not in ("int8", "uint8", "int16"):
        raise UnsizedError(f"takes {node.input(0).dtype}, which the runtime refuses")
    return Needs()


def rfft(node: KernelCall) -> Needs:
    """Returns what an RFFT allocates: KISS FFT's header, and two and a half tables of complex numbers."""
    length, width = node.count("fft_length"), dtypes.BITS.get(node.input(0).dtype or "", 32) // 8
    return Needs([5 * length * width // 2 + node.core.pick((276, 288))], [length * width])


def detections(node: KernelCall) -> Needs:
    (_, boxes, _), most = sizes(node.input(0), 3), node.count("max_detections")
    widths = [1, 16, 4 * sizes(node.input(1), 3)[2], 4, 4, 4 * most, 4 * most, 4, 4 * most]
    return Needs(
        (), [boxes * width for width in (*widths, 4 * max(node.count("num_classes"), most), 4 * min(boxes, most))]
    )
