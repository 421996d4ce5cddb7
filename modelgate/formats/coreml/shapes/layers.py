"""The layers of neural networks, which store no shapes. The older ones work on the last three axes: C, H and W."""

from collections.abc import Sequence
from typing import Any

from modelgate.analysis.shapes import algebra, folding, products, slicing
from modelgate.core.facts import Dims, Elements, Fact, Rule, Size, Step, UnknownError, count, like, paired
from modelgate.core.tables import each, renamed
from modelgate.formats.coreml.layers import REDUCTIONS
from modelgate.formats.coreml.network import Entering, NetworkLayer

_SAME = 2


def entered(step: Step, layer: NetworkLayer) -> list[Fact | None]:
    """Returns a layer's input shapes, with any that is a model input padded to the rank that Core ML gives it."""
    return [
        _entered(fact, layer.entering[at]) if fact and at in layer.entering else fact
        for at, fact in enumerate(step.inputs)
    ]


def _entered(fact: Fact, entering: Entering) -> Fact:
    shape: Any = fact.shape
    # In a pipeline, the member before may have had it in another rank.
    if entering.declared and count(entering.declared) and (shape is None or len(shape) != len(entering.declared)):
        shape = entering.declared
    if shape is not None and entering.in_five:
        shape = (*shape, 1, 1) if len(shape) < 3 else shape
        shape = (1,) * (5 - len(shape)) + shape
    return fact._replace(shape=shape)


def _whole(step: Step, index: int, otherwise: str = "") -> Elements:
    """Returns an input's values as integer sizes, or the attribute `otherwise` if the layer has no such input."""
    if otherwise and not step.has(index):
        found = step.attr(otherwise)
        return found if isinstance(found, tuple) else (found,)
    return tuple(None if size is None else int(size) for size in step.partial(index))


def _sliding(step: Step) -> tuple[Dims, Dims, Elements, Elements, Sequence[products.Padding]]:
    kernel = step.attr("kernelSize") or (3, 3)
    rank = len(kernel)
    pads = (
        step.attr("padding") or tuple(size for size in step.attr("paddingAmounts", ()) for _ in "ab") or (0,) * 2 * rank
    )
    is_same = step.attr("same") or step.attr("paddingType") == _SAME
    paddings = ["SAME"] * rank if is_same else paired(pads[::2], pads[1::2])
    return (
        step.at_least(0, rank)[-rank:],
        kernel,
        step.integers("stride", rank, 1),
        step.integers("dilationFactor", rank, 1),
        paddings,
    )


def _convolution(step: Step) -> Fact:
    sliding, width = _sliding(step), step.attr("outputChannels")
    if not step.attr("isDeconvolution"):
        products.check_channels(step.size(0, -len(sliding[0]) - 1), step.size(1, 1), step.attr("nGroups") or 1)
        return products.ending(step, width, *products.slide(*sliding))
    return products.ending(step, width, *(step.attr("outputShape")[-len(sliding[0]) :] or products.unslide(*sliding)))


def _pool(step: Step) -> Fact:
    if step.attr("globalPooling"):
        return products.ending(step, 1, 1)
    return products.ending(step, *products.slide(*_sliding(step), step.attr("includeLastPixel", False)))


def _inner_product(step: Step) -> Fact:
    shape = step.at_least(0, 1)
    taken = 3 if len(shape) > 3 else 1
    algebra.same_size(count(shape[-taken:]), step.attr("inputChannels"))
    return products.ending(step, *(step.attr("outputChannels"), 1, 1)[:taken])


def _matmul(step: Step) -> Fact:
    if step.attr("inputChannels"):
        return Fact(products.matmul(step.dims(0), step.dims(1), False, True))
    found = products.matmul(step.dims(0), step.dims(1), step.attr("transposeA"), step.attr("transposeB"))
    return Fact(found or (1,))


def _recurrent(step: Step) -> list[Fact]:
    length, batch, *_ = step.dims(0, 5)
    width, directions = step.attr("outputChannels"), 1 + step.op.type.startswith("bi")
    return [
        Fact((length if step.attr("sequenceOutput") else 1, batch, directions * width, 1, 1)),
        *[Fact((1, batch, width, 1, 1))] * 4,
    ]


def _border(sign: int) -> Rule:
    def rule(step: Step) -> Fact:
        if step.has(1):
            return products.ending(step, *step.at_least(1, 2)[-2:])
        top, bottom, left, right = (sign * size for size in step.integers("padding", 4, 0))
        return products.ending(
            step, algebra.plus(step.size(0, -2), top, bottom), algebra.plus(step.size(0, -1), left, right)
        )

    return rule


def _upsample(step: Step) -> Fact:
    factors = step.attr("fractionalScalingFactor") or step.integers("scalingFactor", 2, 1)
    return products.ending(step, *(algebra.scaled(*pair) for pair in paired(step.at_least(0, 2)[-2:], factors)))


def _crop_resize(step: Step) -> Fact:
    boxes, _, numbers, *_ = step.dims(1, 5)
    # A box of four numbers is cut from every image. A fifth chooses one.
    images = {4: step.size(0, -4), 5: 1}.get(numbers or 0)
    return Fact((boxes, images, step.size(0, -3), *step.integers("targetSize", 2, 1)))


def _elementwise(pairs: str) -> dict[str, Rule]:
    def rule_for(function: str) -> Rule:
        def rule(step: Step) -> Fact:
            other = [Fact((), (step.attr("alpha"),))] if len(step.given) == 1 and "alpha" in step.op.attributes else []
            facts = [*step.given, *other]
            return algebra.elementwise(
                facts, folding.FUNCTIONS.get(function) if len(facts) < 3 or function == "SelectV2" else None
            )

        return rule

    return {name: rule_for(function) for name, function in renamed(pairs).items()}


def _activation(step: Step) -> Fact:
    """Returns an activation layer's output shape. An identity also keeps the values: converters copy with it."""
    is_copy = (step.attr("function"), step.attr("alpha"), step.attr("beta")) == ("linear", 1, 0)
    return Fact(step[0].shape, step[0].value if is_copy else None)


def _reduce(step: Step) -> Fact:
    axes = {0: (-3, -2, -1), 1: (-2, -1)}.get(step.attr("axis")) or (step.attr("axis") - 5,)
    return algebra.reduce(step[0], axes, True)


def _reduction(step: Step) -> Fact:
    axes = None if step.attr("reduceAll") else step.attr("axes") or None
    return _ranked(algebra.reduce(step[0], axes, step.attr("keepDims"), step.op.type.removeprefix("reduce")))


def _ranked(fact: Fact) -> Fact:
    """Returns an inferred shape with a scalar made a vector of one, since a neural network has no scalars."""
    return fact._replace(shape=(1,)) if fact.shape == () else fact


def _reshape(step: Step) -> Fact:
    target = step.integers("shape")
    leading = step.at_least(0, 3)[:-3] if len(target) < 4 else (target[0], step.size(0, -4))
    # With the channels last, the values change places.
    return algebra.reshape(Fact(step[0].shape) if step.attr("mode") else step[0], (*leading, *target[-3:]))


def _concat(step: Step) -> Fact:
    found = algebra.concat(step.given, step.attr("axis"))
    # Interleaved values are in another order.
    return Fact(found.shape) if step.attr("interleave") else found


def _permute(step: Step) -> Fact:
    """Returns a permute layer's output shape. Its four axes are those of a five-axis tensor without the batch."""
    first, *rest = (axis + (axis > 0) for axis in step.attr("axes") or range(4))
    return algebra.transpose(step[0], (first, 1, *rest))


def _reorganize(step: Step) -> Fact:
    moved = algebra.move_blocks(Fact((1, *step.at_least(0, 3)[-3:])), step.attr("blockSize"), 1, not step.attr("mode"))
    return products.ending(step, *(moved.shape or ())[1:])


def _slice(step: Step) -> Fact:
    starts, stops = ((step.attr(name),) for name in ("startIndex", "endIndex"))
    return algebra.cut_axes(step[0], [step.attr("axis") - 3], starts, stops, (step.attr("stride") or 1,))


def _strided(step: Step) -> Fact:
    settings = "beginIds endIds strides beginMasks endMasks squeezeMasks".split()
    # coremltools' builder fills in a setting for five axes, whatever the input has.
    starts, stops, strides, from_start, to_end, dropped = (
        _whole(step, at, name)[: len(step.dims(0))] for at, name in enumerate(settings, 1)
    )
    if None in (*from_start, *to_end, *dropped):
        raise UnknownError
    return _ranked(slicing.strided(step[0], starts, stops, strides, from_start, to_end, (), (), dropped))


def _split(step: Step) -> list[Fact]:
    axis, parts = step.attr("axis", -3), len(step.op.outputs)
    return algebra.split(
        step[0], axis, step.attr("splitSizes") or [algebra.split_evenly(step.size(0, axis), parts)] * parts
    )


def _constant_pad(step: Step) -> Fact:
    pads = _whole(step, 1, "padAmounts")
    if not step.attr("padToGivenOutputSizeMode"):
        return algebra.pad(step[0], pads[::2], pads[1::2])
    rows = paired(step.dims(0), pads[::2], pads[1::2])
    return Fact(tuple(None if None in row else max(row) for row in rows))


def _range(step: Step) -> Fact:
    stop, start, stride = (
        step.scalar(at) if step.has(at) else step.attr(f"{name}Value")
        for at, name in enumerate(("end", "start", "stepSize"))
    )
    return algebra.arange(start, stop, stride)


def _indices(step: Step) -> Fact:
    return Fact(step[1].shape, step[1].value and _whole(step, 1))


def _tile(step: Step) -> Fact:
    repeats = _whole(step, 1, "reps")
    return algebra.tile(step[0], (1,) * (len(step.dims(0)) - len(repeats)) + repeats)


def _along(step: Step, size: Size) -> Fact:
    return Fact(algebra.replaced(step.dims(0), step.attr("axis"), size))


def _suppression(step: Step) -> list[Fact]:
    batch, _, classes = step.dims(1, 3)
    most = _whole(step, 4, "maxBoxes")[0]
    return [Fact((batch, most, 4)), Fact((batch, most, classes)), Fact((batch, most)), Fact((batch,))]


_SAME_SHAPE = (
    "batchnorm mvn l2normalize softmax lrn unary scale bias clip exp2 sin cos tan asin acos atan sinh cosh tanh asinh "
    "acosh atanh erf gelu scatter scatterND softmaxND scatterAlongAxis reverse reverseSeq fillLike randomNormalLike "
    "randomUniformLike randomBernoulliLike matrixBandPart lowerTriangular upperTriangular layerNormalization cumSum "
    "clampedReLU argSort"
)
_ELEMENTWISE = (
    "add=Add multiply=Mul average max=Maximum min=Minimum ceil=Ceil floor=Floor sign=Sign round=Round equal=Equal "
    "notEqual=NotEqual lessThan=Less lessEqual=LessEqual greaterThan=Greater greaterEqual=GreaterEqual "
    "logicalOr=LogicalOr logicalXor=NotEqual logicalNot=LogicalNot logicalAnd=LogicalAnd modBroadcastable=FloorMod "
    "minBroadcastable=Minimum maxBroadcastable=Maximum addBroadcastable=Add powBroadcastable=Pow "
    "divideBroadcastable=RealDiv floorDivBroadcastable=FloorDiv multiplyBroadcastable=Mul subtractBroadcastable=Sub "
    "whereBroadcastable=SelectV2"
)
RULES: dict[str, Rule] = {
    **each(_SAME_SHAPE, like(0)),
    **_elementwise(_ELEMENTWISE),
    "activation": _activation,
    "copy": lambda step: Fact(step[0].shape, step[0].value),
    **each("loopBreak loopContinue", lambda step: []),
    **each("convolution convolution3d", _convolution),
    **each("pooling pooling3d", _pool),
    "globalPooling3d": lambda step: products.ending(step, 1, 1, 1),
    "innerProduct": _inner_product,
    "batchedMatmul": _matmul,
    "embedding": lambda step: products.ending(step, step.attr("outputChannels"), 1, 1),
    "embeddingND": lambda step: products.ending(step, step.attr("outputChannels")),
    **each("simpleRecurrent gru uniDirectionalLSTM biDirectionalLSTM", _recurrent),
    "crop": _border(-1),
    "padding": _border(1),
    "upsample": _upsample,
    "resizeBilinear": lambda step: products.ending(step, *step.integers("targetSize", 2, 1)),
    "cropResize": _crop_resize,
    "dot": lambda step: products.ending(step, 1, 1, 1),
    "reduce": _reduce,
    **each(REDUCTIONS, _reduction, "reduce"),
    "loadConstant": lambda step: step[0]._replace(shape=(1, 1, *step.dims(0))),
    "loadConstantND": lambda step: step[0],
    "reshape": _reshape,
    "flatten": lambda step: products.ending(step, count(step.at_least(0, 3)[-3:]), 1, 1),
    "permute": _permute,
    "concat": lambda step: algebra.concat(step.given, -5 if step.attr("sequenceConcat") else -3),
    "concatND": _concat,
    "stack": lambda step: algebra.stack(step.given, step.attr("axis")),
    **each("split splitND", _split),
    "sequenceRepeat": lambda step: algebra.tile(step[0], (step.attr("nRepetitions") or 1, 1, 1, 1, 1)),
    "reorganizeData": _reorganize,
    "slice": _slice,
    **each("sliceStatic sliceDynamic", _strided),
    "sliceBySize": lambda step: _along(step, step.attr("size")),
    **each("rangeStatic rangeDynamic", _range),
    "tile": _tile,
    "gather": lambda step: algebra.take(step[0], _indices(step), step.attr("axis")),
    "gatherND": lambda step: _ranked(algebra.take_nd(step[0], _indices(step))),
    "gatherAlongAxis": like(1),
    "transpose": lambda step: algebra.transpose(step[0], step.attr("axes")),
    "slidingWindows": lambda step: products.windows(step[0], *map(step.attr, ("axis", "windowSize", "step"))),
    "topK": lambda step: [_along(step, _whole(step, 1, "K")[0])] * 2,
    **each(
        "argMin argMax", lambda step: _ranked(algebra.reduce(step[0], [step.attr("axis")], not step.attr("removeDim")))
    ),
    "getShape": lambda step: algebra.vector(step.dims(0)),
    **each(
        "fillStatic fillDynamic", lambda step: algebra.expand(Fact((), (step.attr("value"),)), _whole(step, 0, "shape"))
    ),
    **{
        f"random{law}{form}": lambda step: Fact(_whole(step, 0, "shape"))
        for law in ("Normal", "Uniform", "Bernoulli")
        for form in ("Static", "Dynamic")
    },
    "broadcastToLike": lambda step: algebra.expand(step[0], algebra.broadcast(step.dims(0), step.dims(1))),
    **each("broadcastToStatic broadcastToDynamic", lambda step: algebra.expand(step[0], _whole(step, 1, "shape"))),
    "squeeze": lambda step: _ranked(
        algebra.squeeze_ones(step[0], None if step.attr("squeezeAll") else step.attr("axes"))
    ),
    "expandDims": lambda step: algebra.unsqueeze(step[0], step.attr("axes")),
    "flattenTo2D": lambda step: algebra.flatten(step[0], step.attr("axis")),
    "reshapeLike": lambda step: algebra.reshape(step[0], step.dims(1)),
    **each("reshapeStatic reshapeDynamic", lambda step: algebra.reshape(step[0], _whole(step, 1, "shape"))),
    "rankPreservingReshape": lambda step: algebra.reshape(
        step[0], [size or own for size, own in paired(step.attr("shape"), step.dims(0))]
    ),
    "constantPad": _constant_pad,
    "categoricalDistribution": lambda step: products.ending(step, step.attr("numSamples")),
    "whereNonZero": lambda step: Fact((None, step[0].rank)),
    "NonMaximumSuppression": _suppression,
    "oneHot": lambda step: algebra.one_hot(step[0], step.attr("axis"), _whole(step, 1, "oneHotVectorSize")[0]),
}
