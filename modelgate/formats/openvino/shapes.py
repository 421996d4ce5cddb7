"""The shapes that layers give. Ports store them, so these matter past a dynamic size."""

import math
from collections.abc import Sequence
from typing import Any

from modelgate.analysis.shapes import algebra, folding, products, slicing
from modelgate.core.facts import Dims, Elements, Fact, Rule, Size, Step, at_least, dims, like, paired, whole
from modelgate.core.tables import each, renamed


def numbers(step: Step, name: str, default: Sequence[int] = ()) -> Elements:
    """Returns an attribute as a tuple of numbers. An IR spells a list of one number as that number."""
    found = step.attr(name)
    return whole((found,) if isinstance(found, int) else found or default)


def _one(step: Step, index: int) -> Any:
    return (step.values(index) or (None,))[0]


def _elementwise(pairs: str) -> dict[str, Rule]:
    def rule_for(function: str) -> Rule:
        return lambda step: algebra.elementwise(step.given, folding.FUNCTIONS.get(function))

    return {name: rule_for(function) for name, function in renamed(pairs).items()}


def _divide(step: Step) -> Fact:
    floors = step.attr("m_pythondiv", True) and step[0].dtype in ("int32", "int64")
    return algebra.elementwise(step.given, folding.FUNCTIONS["FloorDiv" if floors else "Div"])


def _round(step: Step) -> Fact:
    def away_from_zero(number: float) -> float:
        return math.copysign(math.floor(abs(number) + 0.5), number)

    return algebra.elementwise([step[0]], away_from_zero if step.attr("mode") == "half_away_from_zero" else round)


def _sliding(step: Step, kernel: Dims) -> tuple[Dims, Dims, Elements, Elements, Sequence[products.Padding]]:
    rank, mode = len(kernel), str(step.attr("auto_pad")).lower()
    strides, dilations = (numbers(step, name, (1,) * rank) for name in ("strides", "dilations"))
    before, after = (numbers(step, name, (0,) * rank) for name in ("pads_begin", "pads_end"))
    before, after = ((0,) * rank,) * 2 if mode == "valid" else (before, after)
    sizes, rounds_up = step.dims(0, rank + 2)[2:], step.attr("rounding_type") == "ceil"
    if mode.startswith("same"):
        if not rounds_up:
            return sizes, kernel, strides, dilations, ["SAME"] * rank
        before, after = (0,) * rank, tuple(_same_padding(*axis) for axis in paired(sizes, kernel, strides, dilations))
    if rounds_up:
        # Unlike PyTorch's, its last window may start in the padding.
        after = tuple(size + stride - 1 for size, stride in paired(after, strides))
    return sizes, kernel, strides, dilations, paired(before, after)


def _same_padding(size: Size, span: Size, stride: int, dilation: int) -> int:
    places = products.window(size, span, stride, dilation, "SAME")
    return max((places - 1) * stride + (span - 1) * dilation + 1 - size, 0) if places and span and size else 0


def _convolution(step: Step) -> Fact:
    grouped, shape = step.op.type.startswith("Group"), step.at_least(2 if "Deformable" in step.op.type else 1, 3)
    groups, (first, second, *kernel) = (shape[0], at_least(shape, 4)[1:]) if grouped else (1, shape)
    sliding, batch = _sliding(step, tuple(kernel)), step.dims(0, len(kernel) + 2)[0]
    if not step.op.type.endswith("BackpropData"):
        return Fact((batch, algebra.times(groups, first), *products.slide(*sliding)))
    extra = numbers(step, "output_padding", (0,) * len(kernel))
    # SAME pads only so as to reach a stated size.
    full = products.unslide(*sliding[:4], ["VALID" if padding == "SAME" else padding for padding in sliding[4]])
    sizes = step.partial(2) if step.has(2) else [algebra.plus(*pair) for pair in paired(full, extra)]
    return Fact((batch, algebra.times(groups, second), *sizes))


def _pool(step: Step) -> list[Fact]:
    sizes = products.slide(*_sliding(step, numbers(step, "kernel")), step.attr("rounding_type") == "ceil_torch")
    return [Fact((*step.dims(0, len(sizes) + 2)[:2], *sizes))] * 2


def _sequence(step: Step) -> list[Fact]:
    batch, directions, width = step.dims(1, 3)
    return [Fact((batch, directions, step.size(0, 1), width)), *[Fact((batch, directions, width))] * 2]


def _reshape(step: Step) -> Fact:
    target, keeps = whole(step.partial(1)), step.attr("special_zero", False)
    return algebra.reshape(
        step[0], [step.size(0, at) if keeps and size == 0 else size for at, size in enumerate(target)]
    )


def _broadcast(step: Step) -> Fact:
    target, mode = step.sizes(1), str(step.attr("mode")).lower()
    if mode == "explicit":
        return Fact(target)
    return algebra.expand(step[0], algebra.broadcast(step.dims(0), target) if mode == "bidirectional" else target)


def _variadic_split(step: Step) -> list[Fact]:
    axis, sizes = _one(step, 1), whole(step.partial(2))
    taken = algebra.plus(*(size for size in sizes if size != -1))
    rest = algebra.plus(step.size(0, axis), algebra.times(taken, -1))
    return algebra.split(step[0], axis, [rest if size == -1 else size for size in sizes])


def _split(step: Step) -> list[Fact]:
    axis, parts = _one(step, 1), len(step.op.outputs)
    return algebra.split(step[0], axis, [algebra.split_evenly(step.size(0, axis), parts)] * parts)


def _slice(step: Step) -> Fact:
    starts = step.partial(1)
    axes = step.values(4) if step.has(4) else range(len(starts))
    return algebra.cut_axes(step[0], axes, starts, step.partial(2), step.partial(3), clamps=True)


def _strided_slice(step: Step) -> Fact:
    starts = step.partial(1)
    masks = (numbers(step, f"{name}_mask") for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis"))
    return slicing.strided(
        step[0], starts, step.partial(2), step.partial(3) if step.has(3) else (1,) * len(starts), *masks, clamps=True
    )


def _tile(step: Step) -> Fact:
    repeats, rank = step.partial(1), len(step.dims(0))
    fact = algebra.unsqueeze(step[0], range(len(repeats) - rank))
    return algebra.tile(fact, (1,) * (rank - len(repeats)) + repeats)


def _interpolate(step: Step) -> Fact:
    """Returns Interpolate's output shape.

    Version 4 takes sizes and scales, version 11 one of them, and version 1 an `axes` attribute.
    """
    shape, last = step.dims(0), 3 if step.op.version == 4 else 2
    axes = step.values(last) if step.has(last) else numbers(step, "axes", range(len(shape)))
    before, after = ((*numbers(step, name), *[0] * len(shape))[: len(shape)] for name in ("pads_begin", "pads_end"))
    shape = dims(algebra.pad(step[0], before, after))
    by_scales = step.attr("shape_calculation_mode") == "scales"
    for axis, number in paired(axes, step.partial(last - 1 if by_scales else 1)):
        size = shape[algebra.axis_of(axis, len(shape))]
        # The runtime allows for a scale that was rounded down.
        shape = algebra.replaced(shape, axis, algebra.scaled(size, number and number + 1e-6) if by_scales else number)
    return Fact(shape)


def _top(step: Step) -> list[Fact]:
    axis = step.typed("axis", int)
    return [Fact(algebra.replaced(step.dims(0), axis, algebra.least(step.size(0, axis), step.scalar(1))))] * 2


def _batches(step: Step) -> Fact:
    """Infers SpaceToBatch and BatchToSpace, which move blocks of each axis into the batch, or back."""
    blocks, (batch, *shape) = step.values(1), step.at_least(0, 1)
    rows = paired(shape, blocks[1:], step.values(2)[1:], step.values(3)[1:])
    sizes: list[Size]
    if step.op.type == "SpaceToBatch":
        sizes = [algebra.split_evenly(algebra.plus(size, *margins), block) for size, block, *margins in rows]
        return Fact((algebra.times(batch, *blocks), *sizes))
    sizes = [algebra.plus(algebra.times(size, block), -sum(margins)) for size, block, *margins in rows]
    return Fact((algebra.split_evenly(batch, algebra.times(*blocks)), *sizes))


def _blocks(step: Step) -> Fact:
    to_depth, rank = step.op.type == "SpaceToDepth", len(step.at_least(0, 3))
    return algebra.move_blocks(step[0], step.typed("block_size", int), 1, to_depth, rank)


def _gather_nd(step: Step) -> Fact:
    """Infers GatherND, whose version 5 joins the batch axes into one."""
    batch_axes = step.attr("batch_dims", 0)
    found = algebra.take_nd(step[0], step[1], batch_axes)
    if step.op.version != 5 or batch_axes < 2:
        return found
    return Fact((algebra.times(*dims(found)[:batch_axes]), *dims(found)[batch_axes:]))


def _range(step: Step) -> Fact:
    """Infers Range, whose bounds are first converted to the result's type."""
    bounds = tuple(map(step.scalar, range(3)))
    if step.attr("output_type", "").startswith(("i", "u")):
        bounds = folding.as_dtype(bounds, "int64") or bounds
    return algebra.arange(*bounds)


def _scatter(step: Step) -> Fact:
    return (
        algebra.scatter(step[0], step.known(1), step[2])
        if step.attr("reduction", "none") == "none"
        else Fact(step[0].shape)
    )


def _reduction(step: Step) -> Fact:
    return algebra.reduce(step[0], step.values(1), step.attr("keep_dims", False), step.op.type.removeprefix("Reduce"))


_SAME_SHAPE = (
    "Acos Acosh Asin Asinh Assign Atan Atanh BatchNormInference BitwiseNot Clamp Cos Cosh CumSum Elu Erf FakeConvert "
    "FakeQuantize GRN Gelu GroupNormalization HSigmoid HSwish HardSigmoid Inverse IsFinite IsInf IsNaN LRN LogSoftmax "
    "MVN Mish NormalizeL2 PReLU PRelu Reverse ReverseSequence Roll Selu ShuffleChannels Sigmoid Sin Sinh SliceScatter "
    "SoftMax SoftPlus SoftSign Softmax Swish Tan Tanh"
)
_ELEMENTWISE = (
    "Add Subtract=Sub Multiply=Mul Power=Pow Maximum Minimum Mod FloorMod Equal NotEqual Less LessEqual Greater "
    "GreaterEqual LogicalAnd LogicalOr LogicalXor=NotEqual LogicalNot SquaredDifference BitwiseAnd BitwiseOr "
    "BitwiseXor BitwiseLeftShift BitwiseRightShift Select=SelectV2 Abs Ceiling=Ceil Floor Sqrt Exp Log Sign "
    "Negative=Neg ReLU=Relu Relu"
)
RULES: dict[str, Rule] = {
    **each(_SAME_SHAPE, like(0)),
    **each("Const Parameter Result", lambda step: [Fact()] * len(step.op.outputs)),
    **each("Convert ConvertLike Identity", lambda step: Fact(step[0].shape, step[0].value)),
    # The first inference finds a state as it was initialized.
    "ReadValue": lambda step: Fact(step[0].shape if step.has(0) else None),
    **_elementwise(_ELEMENTWISE),
    "Divide": _divide,
    "Round": _round,
    **each("Convolution BinaryConvolution DeformableConvolution GroupConvolution", _convolution),
    **each("ConvolutionBackpropData GroupConvolutionBackpropData", _convolution),
    **each("AvgPool MaxPool", _pool),
    **each("AdaptiveAvgPool AdaptiveMaxPool", lambda step: [Fact((*step.at_least(0, 2)[:2], *step.partial(1)))] * 2),
    "MatMul": lambda step: Fact(
        products.matmul(step.dims(0), step.dims(1), step.attr("transpose_a", False), step.attr("transpose_b", False))
    ),
    "Einsum": products.einsum,
    "ScaledDotProductAttention": lambda step: Fact(
        (*algebra.broadcast(*(step.at_least(at, 2)[:-2] for at in range(3))), step.size(0, -2), step.size(2, -1))
    ),
    **each("LSTMSequence GRUSequence RNNSequence", _sequence),
    **each("LSTMCell GRUCell RNNCell", lambda step: [Fact(step[1].shape)] * 2),
    **each("L1 L2 LogicalAnd LogicalOr Max Mean Min Prod Sum", _reduction, "Reduce"),
    "ShapeOf": lambda step: algebra.vector(step.dims(0)),
    "Reshape": _reshape,
    "Squeeze": lambda step: algebra.squeeze_ones(step[0], (step.values(1) or None) if step.has(1) else None),
    "Unsqueeze": lambda step: algebra.unsqueeze(step[0], step.values(1)),
    "Transpose": lambda step: algebra.transpose(step[0], step.values(1) or range(len(step.dims(0)))[::-1]),
    "Concat": lambda step: algebra.concat(step.given, step.typed("axis", int)),
    "Split": _split,
    "VariadicSplit": _variadic_split,
    "Slice": _slice,
    "StridedSlice": _strided_slice,
    "Gather": lambda step: algebra.take(step[0], step[1], _one(step, 2), step.attr("batch_dims", 0)),
    "GatherND": _gather_nd,
    "GatherElements": like(1),
    **each("ScatterUpdate ScatterElementsUpdate ScatterNDUpdate", _scatter),
    "Broadcast": _broadcast,
    "Tile": _tile,
    "Pad": lambda step: algebra.pad(step[0], step.partial(1), step.partial(2)),
    "Range": _range,
    "RandomUniform": lambda step: Fact(step.sizes(0)),
    "Eye": lambda step: Fact((*(step.sizes(3) if step.has(3) else ()), step.scalar(0), step.scalar(1))),
    "OneHot": lambda step: algebra.one_hot(step[0], step.typed("axis", int), step.scalar(1)),
    "TopK": _top,
    "NonZero": lambda step: Fact((step[0].rank, None)),
    "NonMaxSuppression": lambda step: [Fact((None, 3)), Fact((None, 3)), Fact((1,))],
    "Interpolate": _interpolate,
    "GridSample": lambda step: Fact((*step.dims(0, 4)[:2], *step.dims(1, 4)[1:3])),
    "ROIAlign": lambda step: Fact((step.size(1, 0), step.size(0, 1), step.attr("pooled_h"), step.attr("pooled_w"))),
    **each("DepthToSpace SpaceToDepth", _blocks),
    **each("SpaceToBatch BatchToSpace", _batches),
}
