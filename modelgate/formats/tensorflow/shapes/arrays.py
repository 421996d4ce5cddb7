"""Shape rules for operators that make, reshape, join and index arrays."""

from modelgate.analysis.shapes import algebra, folding
from modelgate.core import dtypes
from modelgate.core.facts import Fact, Rule, Step, UnknownError, like
from modelgate.core.tables import each
from modelgate.formats.tensorflow.shapes import slicing
from modelgate.formats.tensorflow.shapes.arithmetic import with_range

SHAPED_BY_FIRST = (
    "Empty RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal ParameterizedTruncatedNormal "
    "StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomUniformInt StatelessRandomUniformIntV2 "
    "StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2 StatelessRandomNormal StatelessRandomNormalV2 "
    "StatelessTruncatedNormal StatelessTruncatedNormalV2 StridedSliceGrad"
)


def shape_of(fact: Fact) -> Fact:
    return Fact((None,)) if fact.shape is None else algebra.vector(fact.shape)


def shaped_by(index: int) -> Rule:
    return lambda step: Fact(step.sizes(index))


def _filled_like(value: int) -> Rule:
    return lambda step: algebra.expand(Fact((), (value,)), step.dims(0))


def _broadcast_to(step: Step) -> Fact:
    target = step.sizes(1)
    own = tuple(None if size == 1 else size for size in step[0].shape or ())
    shape = algebra.same_shape(target, (None,) * (len(target) - len(own)) + own)
    return algebra.expand(step[0], shape or ())


def _reshape(step: Step) -> Fact:
    return algebra.reshape(step[0], step.partial(1))


def _expand_dims(step: Step) -> Fact:
    return algebra.unsqueeze(step[0], step.values(1))


def _transpose(step: Step) -> Fact:
    order = step.known(1)
    if order is None:
        return algebra.unknown_sizes(step[1].elements if step[0].shape is None else len(step.dims(0)))
    return algebra.transpose(step[0], order)


def _unpack(step: Step) -> list[Fact]:
    axis = step.attr("axis", 0)
    return [algebra.squeeze(part, [axis]) for part in algebra.split(step[0], axis, [1] * len(step.op.outputs))]


def _split(step: Step) -> list[Fact]:
    axis, parts, shape = step.scalar(0), len(step.op.outputs), step.dims(1)
    if axis is None:
        return [algebra.unknown_sizes(len(shape))] * parts
    return algebra.split(step[1], axis, [algebra.split_evenly(shape[algebra.axis_of(axis, len(shape))], parts)] * parts)


def _split_by_sizes(step: Step) -> list[Fact]:
    axis, parts, shape = step.scalar(2), len(step.op.outputs), step.dims(0)
    if axis is None:
        return [algebra.unknown_sizes(len(shape))] * parts
    sizes = step.partial(1, parts)
    rest = algebra.plus(shape[algebra.axis_of(axis, len(shape))], *(size and -size for size in sizes if size != -1))
    return algebra.split(step[0], axis, [rest if size == -1 else size for size in sizes])


def _gather(step: Step) -> Fact:
    axis = step.scalar(2) if step.has(2) else step.attr("axis", 0)
    if axis is None:
        return algebra.unknown_sizes(len(step.dims(0)) + len(step.dims(1)) - 1 - step.attr("batch_dims", 0))
    return algebra.take(step[0], step[1], axis, step.attr("batch_dims", 0))


def _one_hot(step: Step) -> Fact:
    return algebra.one_hot(step[0], step.attr("axis", -1), step.scalar(1))


def _stitch(step: Step) -> Fact:
    half = len(step.inputs) // 2
    rest = step.dims(half)[len(step.dims(0)) :]
    places = [step.known(at) for at in range(half)]
    if None in places:
        return Fact((None, *rest))
    items = {
        place: item
        for at in range(half)
        for place, item in zip(step.values(at), step[half + at].value or (), strict=False)
    }
    length = max((place for indices in places for place in indices or ()), default=-1) + 1
    shape = (length, *rest)
    return Fact(shape, tuple(map(items.get, range(length))) if not rest and folding.is_small(shape) else None)


def _list_difference(step: Step) -> list[Fact]:
    items, removed = step.known(0), step.known(1)
    if items is None or removed is None:
        return [Fact((None,))] * 2
    gone = set(removed)
    kept = [at for at, item in enumerate(items) if item not in gone]
    return [algebra.vector([items[at] for at in kept]), algebra.vector(kept)]


def _unique(step: Step) -> list[Fact]:
    items = step.known(0)
    distinct = Fact((None,)) if items is None else algebra.vector(list(dict.fromkeys(items)))
    return [distinct, Fact(step.dims(0, 1)), Fact(distinct.shape)]


def _unique_slices(step: Step) -> list[Fact]:
    shape, (axis, *_) = step.at_least(0, 1), step.values(1) or (0,)
    return [Fact(algebra.replaced(shape, axis, None)), Fact((step.size(0, axis),)), Fact((None,))]


def _invert_permutation(step: Step) -> Fact:
    order = step.known(0)
    return Fact(step.dims(0, 1), order and tuple(sorted(range(len(order)), key=order.__getitem__)))


def _reverse(step: Step) -> Fact:
    shape, axes = step.dims(0), step.known(1)
    if axes is None:
        return Fact(shape)
    flipped = {algebra.axis_of(axis, len(shape)) for axis in axes}
    return algebra.cut(step[0], [slice(None, None, -1 if at in flipped else 1) for at in range(len(shape))])


def _bitcast(step: Step) -> Fact:
    if step[0].dtype not in dtypes.BITS or step.attr("type") not in dtypes.BITS:
        raise UnknownError
    old, new, shape = dtypes.BITS[step[0].dtype or ""], dtypes.BITS[step.attr("type")], step.dims(0)
    return Fact(shape if old == new else (*shape, old // new) if old > new else shape[:-1])


RULES: dict[str, Rule] = {
    **each(
        "Identity RefIdentity StopGradient PreventGradient Snapshot DeepCopy GuaranteeConst DebugGradientIdentity "
        "DebugIdentityV2 Print Exit RefExit NextIteration RefNextIteration XlaSharding",
        lambda step: step[0],
    ),
    "IdentityN": lambda step: step.given,
    "EnsureShape": lambda step: Fact(algebra.same_shape(step[0].shape, step.shape("shape")), step[0].value),
    **each("Shape ShapeN", lambda step: [shape_of(fact) for fact in step.given]),
    "Size": lambda step: Fact((), (step[0].elements,)),
    "Rank": lambda step: Fact((), (step[0].rank,)),
    "ZerosLike": _filled_like(0),
    "OnesLike": _filled_like(1),
    "Fill": lambda step: algebra.expand(step[1], step.sizes(0)),
    "BroadcastTo": _broadcast_to,
    "BroadcastArgs": lambda step: algebra.vector(algebra.broadcast(step.sizes(0), step.sizes(1))),
    "Range": lambda step: algebra.arange(step.scalar(0), step.scalar(1), step.scalar(2), step[0].dtype),
    "LinSpace": lambda step: Fact((step.scalar(2),)),
    **each(SHAPED_BY_FIRST, shaped_by(0)),
    **each("RandomGamma RandomPoisson RandomPoissonV2", lambda step: Fact(step.sizes(0) + step.dims(1))),
    **each("Multinomial StatelessMultinomial", lambda step: Fact((step.dims(0, 2)[0], step.scalar(1)))),
    "StatelessRandomGetKeyCounter": lambda step: [Fact((1,)), Fact((2,))],
    "Reshape": _reshape,
    "QuantizedReshape": with_range(_reshape),
    "ExpandDims": _expand_dims,
    "Squeeze": lambda step: algebra.squeeze(step[0], step.attr("squeeze_dims") or None),
    **each("Transpose ConjugateTranspose", _transpose),
    "Concat": lambda step: algebra.concat(step.given[1:], step.scalar(0)),
    "ConcatV2": lambda step: algebra.concat(step.given[:-1], step.scalar(-1)),
    "QuantizedConcat": with_range(
        lambda step: algebra.concat(step.given[1 : 1 + step.typed("N", int)], step.scalar(0))
    ),
    "ConcatOffset": lambda step: [Fact(fact.shape) for fact in step.given[1:]],
    "Pack": lambda step: algebra.stack(step.given, step.attr("axis", 0)),
    "Unpack": _unpack,
    "Split": _split,
    "SplitV": _split_by_sizes,
    "Slice": slicing.by_size,
    "StridedSlice": slicing.strided,
    **each("Gather GatherV2", _gather),
    "GatherNd": lambda step: algebra.take_nd(step[0], step[1]),
    "ScatterNd": shaped_by(2),
    "TensorScatterUpdate": lambda step: algebra.scatter(step[0], step.known(1), step[2]),
    "SparseToDense": shaped_by(1),
    "Tile": lambda step: algebra.tile(step[0], step.partial(1, step[0].rank)),
    "OneHot": _one_hot,
    **each("DynamicStitch ParallelDynamicStitch", _stitch),
    "DynamicPartition": lambda step: [Fact((None, *step.dims(0)[len(step.dims(1)) :]))] * len(step.op.outputs),
    "ListDiff": _list_difference,
    "InvertPermutation": _invert_permutation,
    "ReverseV2": _reverse,
    "Where": lambda step: Fact((None, step[0].rank)),
    **each("Unique UniqueWithCounts", _unique),
    **each("UniqueV2 UniqueWithCountsV2", _unique_slices),
    "ParallelConcat": lambda step: Fact(step.shape("shape")),
    "UnravelIndex": lambda step: Fact((step[1].elements, *step.dims(0))),
    "Bitcast": _bitcast,
    **each(
        "Reverse ReverseSequence Roll InplaceAdd InplaceSub InplaceUpdate TensorScatterAdd TensorScatterMax "
        "TensorScatterMin TensorScatterSub TensorStridedSliceUpdate StridedSliceAssign "
        "DataFormatDimMap DataFormatVecPermute XlaDynamicUpdateSlice",
        like(0),
    ),
}
