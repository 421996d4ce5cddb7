"""Convolutions, pooling, products, normalization and recurrent layers."""

from collections.abc import Sequence

from modelgate.analysis.shapes import algebra, products
from modelgate.core.facts import Dims, Fact, Rule, Size, Step, at_least, paired
from modelgate.core.tables import each

# Later operator sets let Gemm take more than two dimensions.
_LAST_FLAT_GEMM = 28


def _geometry(step: Step, rank: int) -> list[tuple[int, int, products.Padding]]:
    """Returns the stride, dilation and padding of each spatial axis."""
    mode, pads = step.typed("auto_pad", str, "NOTSET"), step.integers("pads", 2 * rank, 0)
    paddings: list[products.Padding] = list(paired(pads[:rank], pads[rank:]))
    if mode.startswith(("SAME", "VALID")):
        paddings = ["SAME" if mode.startswith("SAME") else (0, 0)] * rank
    strides, dilations = (step.integers(name, rank, 1) for name in ("strides", "dilations"))
    return list(paired(strides, dilations, paddings))


def _slide(step: Step, kernel: Sequence[Size], channels: Size, is_pooling: bool = False) -> Dims:
    batch, *rest = step.dims(0, len(kernel) + 2)
    last, ceil = step.attr("channels_last"), bool(step.attr("ceil_mode"))
    axes = paired(rest[:-1] if last else rest[1:], kernel, _geometry(step, len(kernel)))
    sizes = [
        products.window(size, span, stride, dilation, padding, ceil, is_pooling)
        for size, span, (stride, dilation, padding) in axes
    ]
    return (batch, *sizes, channels) if last else (batch, channels, *sizes)


def _channels(step: Step, rank: int) -> Size:
    return step.dims(0, rank)[-1 if step.attr("channels_last") else 1]


def convolution(index: int = 1, dtype: str | None = None) -> Rule:
    def rule(step: Step) -> Fact:
        gives, takes, *kernel = at_least(step.dims(index, len(step.dims(0)) if step[index].shape is None else None), 2)
        products.check_channels(_channels(step, len(kernel) + 2), takes, int(step.attr("group", 1)))
        return Fact(_slide(step, kernel, gives), dtype=step[7].dtype if index == 3 else dtype)

    return rule


def _transposed(step: Step) -> Fact:
    takes, gives, *kernel = step.at_least(1, 2)
    batch, channels, *spatial = step.dims(0, len(kernel) + 2)
    algebra.same_size(channels, takes)
    extras = step.integers("output_padding", len(kernel), 0)
    sizes: list[Size] = []
    for size, span, extra, geometry in paired(spatial, kernel, extras, _geometry(step, len(kernel))):
        stride, dilation, padding = geometry
        if size is None or span is None:
            sizes.append(None)
            continue
        full = stride * (size - 1) + extra + (span - 1) * dilation + 1
        sizes.append(min(size * stride, full) if isinstance(padding, str) else full - sum(padding))
    stated = step.attr("output_shape", ())[-len(kernel) :]
    return Fact((batch, algebra.times(gives, step.attr("group", 1)), *(stated or sizes)))


def pool(step: Step) -> list[Fact]:
    kernel = step.integers("kernel_shape")
    shape = _slide(step, kernel, _channels(step, len(kernel) + 2), is_pooling=True)
    return [Fact(shape), Fact(shape, dtype="int64")]


def global_pool(step: Step) -> Fact:
    rank = len(step.dims(0))
    return algebra.reduce(step[0], range(1, rank - 1) if step.attr("channels_last") else range(2, rank), keep=True)


def matmul(step: Step, index: int = 1, dtype: str | None = None) -> Fact:
    if step[0].shape is None or step[index].shape is None:
        return Fact(dtype=dtype)
    flips = bool(step.attr("transA")), bool(step.attr("transB"))
    return Fact(products.matmul(step.dims(0), step.dims(index), *flips), dtype=dtype)


def gemm(step: Step, index: int = 1, dtype: str | None = None) -> Fact:
    if step.version > _LAST_FLAT_GEMM:
        return matmul(step, index, dtype)
    flips = bool(step.attr("transA")), bool(step.attr("transB"))
    return Fact(products.matmul(step.dims(0, 2), step.dims(index, 2), *flips), dtype=dtype)


def recurrent(step: Step) -> list[Fact]:
    first, second, width = step.dims(0, 3)
    directions = 2 if step.attr("direction") == "bidirectional" else 1
    hidden = step.attr("hidden_size") or step.dims(2, 3)[2]
    if "::" not in step.op.type:
        algebra.same_size(width, step.dims(1, 3)[2])
    every: Dims
    last: Dims
    if step.attr("layout"):
        every, last = (first, second, directions, hidden), (first, directions, hidden)
    else:
        every, last = (first, directions, second, hidden), (directions, second, hidden)
    if step.has(5):
        algebra.same_shape(step[5].shape, last)
    return [Fact(every), Fact(last), Fact(last)]


def _stft(step: Step) -> Fact:
    batch, samples = step.at_least(0, 2)[:2]
    length = step.scalar(3) if step.has(3) else step.dims(2, 1)[0]
    frames = None if step.scalar(1) is None else products.window(samples, length, step.scalar(1), 1, "VALID")
    return Fact((batch, frames, length // 2 + 1 if length and step.attr("onesided", 1) else length, 2))


def layer_norm(step: Step) -> list[Fact]:
    shape = step.dims(0)
    axes = range(algebra.axis_of(step.attr("axis", -1), len(shape)), len(shape))
    return [Fact(shape), *[algebra.reduce(Fact(shape), axes, keep=True)._replace(dtype="float32")] * 2]


RULES: dict[str, Rule] = {
    "Conv": convolution(),
    "ConvInteger": convolution(dtype="int32"),
    "QLinearConv": convolution(3),
    "DeformConv": convolution(),
    "ConvTranspose": _transposed,
    **each("AveragePool MaxPool LpPool", pool),
    **each("GlobalAveragePool GlobalMaxPool GlobalLpPool", global_pool),
    "MatMul": matmul,
    "MatMulInteger": lambda step: matmul(step, dtype="int32"),
    "QLinearMatMul": lambda step: matmul(step, 3, step[7].dtype),
    "Gemm": gemm,
    "Einsum": products.einsum,
    "STFT": _stft,
    **each("LSTM GRU RNN", recurrent),
    "BatchNormalization": lambda step: [Fact(step[0].shape), *[Fact(step[3].shape, dtype=step[3].dtype)] * 4],
    **each("LayerNormalization SimplifiedLayerNormalization", layer_norm),
    "Dropout": lambda step: [Fact(step[0].shape), Fact(step[0].shape, dtype="bool" if step.version >= 10 else None)],
}
