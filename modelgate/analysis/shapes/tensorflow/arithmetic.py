"""Element-wise operators, reductions and matrix products."""

from __future__ import annotations

from modelgate.analysis.shapes import algebra, folding, products
from modelgate.analysis.shapes.facts import SCALAR, Fact, Inferred, Rule, Step, UnknownError, for_each

REDUCTIONS = ("All", "Any", "EuclideanNorm", "Max", "Mean", "Min", "Prod", "ReduceJoin", "Sum")
_UNARY = (
    "Abs Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e Ceil ComplexAbs Conj Cos Cosh "
    "Digamma Elu Erf Erfc Erfinv Exp Expm1 Floor Imag Inv Invert IsFinite IsInf IsNan LeakyRelu Lgamma Log Log1p "
    "LogicalNot Ndtri Neg PopulationCount Real Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh "
    "Softplus Softsign Sqrt Square Tan Tanh"
)
_BROADCASTING = (
    "Add AddV2 Atan2 Betainc BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan Equal FloorDiv FloorMod Greater "
    "GreaterEqual Igamma Igammac LeftShift Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod Mul MulNoNan "
    "NextAfter NotEqual Polygamma Pow RealDiv RightShift SelectV2 SquaredDifference Sub TruncateDiv TruncateMod Xdivy "
    "Xlog1py Xlogy Zeta"
)
_LIKE_FIRST = (
    "ApproximateEqual Bucketize CheckNumerics CheckNumericsV2 Cholesky ClipByValue Cumprod Cumsum CumulativeLogsumexp "
    "Dequantize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars "
    "FakeQuantWithMinMaxVarsPerChannel LogSoftmax MatrixBandPart MatrixInverse MatrixSetDiag MatrixSetDiagV2 "
    "MatrixSetDiagV3 QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 "
    "Softmax RandomShuffle StatelessShuffle Cross"
)
_ALL_ALIKE = (
    "AccumulateNV2 EluGrad InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad SigmoidGrad "
    "SoftplusGrad SoftsignGrad SqrtGrad TanhGrad"
)


def like(index: int) -> Rule:
    return lambda step: Fact(step[index].shape)


def elementwise(name: str) -> Rule:
    return lambda step: algebra.elementwise(step.given, folding.FUNCTIONS.get(name))


def with_range(rule: Rule) -> Rule:
    """A quantized operator also gives the ends of its result's range."""

    def ranged(step: Step) -> Inferred:
        found = rule(step)
        return [found if isinstance(found, Fact) else found[0], SCALAR, SCALAR]

    return ranged


def reduction(name: str) -> Rule:
    def rule(step: Step) -> Fact:
        keep = step.attr("keep_dims", False)
        axes = step.known(1)
        if axes is None:
            return algebra.unknown_sizes(len(step.dims(0)) if keep else None)
        return algebra.reduce(step[0], axes, keep, name)

    return rule


def _arg_reduction(step: Step) -> Fact:
    rank, axis = len(step.dims(0)), step.scalar(1)
    return (
        algebra.unknown_sizes(max(rank - 1, 0)) if axis is None or rank < 2 else algebra.reduce(step[0], [axis], False)
    )


def _add_n(step: Step) -> Fact:
    shape = algebra.same_shape(*(fact.shape for fact in step.given))
    return Fact(shape, folding.apply(folding.FUNCTIONS["AddN"], step.given, shape))


def _select(step: Step) -> Fact:
    shape = algebra.same_shape(step[1].shape, step[2].shape)
    return Fact(shape, folding.apply(folding.choose, step.given, shape) if step[0].shape in ((), shape) else None)


def _matmul(step: Step) -> Fact:
    flips = step.attr("transpose_a", False), step.attr("transpose_b", False)
    return Fact(products.matmul(step.dims(0, 2), step.dims(1, 2), *flips))


def _batch_matmul(step: Step) -> Fact:
    return Fact(products.matmul(step.dims(0), step.dims(1), step.attr("adj_x", False), step.attr("adj_y", False)))


def einsum(step: Step) -> Fact:
    terms = step.attr("equation").replace(" ", "").partition("->")[0].split(",")
    shapes = [step.dims(at, None if "." in term else len(term)) for at, term in enumerate(terms)]
    return Fact(products.einsum(step.attr("equation"), shapes))


def _cross_entropy(step: Step) -> list[Fact]:
    shape = algebra.broadcast(*(fact.shape or (None, None) for fact in step.given))
    return [Fact(shape[:1]), Fact(shape)]


def _sparse_cross_entropy(step: Step) -> list[Fact]:
    rows, classes = step.dims(0, 2)
    rows = algebra.same_size(rows, *step.dims(1, 1))
    return [Fact((rows,)), Fact((rows, classes))]


def _top_k(step: Step) -> list[Fact]:
    return [Fact((*step.dims(0)[:-1], step.scalar(1) if step.has(1) else step.attr("k")))] * 2


def _unsorted_segments(step: Step) -> Fact:
    return Fact((step.scalar(2), *step.dims(0)[len(step.dims(1)) :]))


def _broadcast_gradient_axes(step: Step) -> list[Fact]:
    """The axes to sum over, to bring a gradient back to the shape of each operand."""
    try:
        shapes = step.values(0), step.values(1)
    except UnknownError:
        return [Fact((None,))] * 2
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    axes = [[at for at, size in enumerate(shape) if size == 1 and shapes[0] != shapes[1]] for shape in padded]
    return [algebra.vector(each) for each in axes]


RULES: dict[str, Rule] = {
    **{name: elementwise(name) for name in f"{_UNARY} {_BROADCASTING}".split()},
    **{name: reduction(name) for name in REDUCTIONS},
    **for_each(_LIKE_FIRST, like(0)),
    **for_each(_ALL_ALIKE, lambda step: Fact(algebra.same_shape(*(fact.shape for fact in step.given)))),
    "Cast": lambda step: Fact(step[0].shape, step[0].value),
    "AddN": _add_n,
    "Select": _select,
    **for_each("ArgMax ArgMin", _arg_reduction),
    **for_each("MatMul SparseMatMul _FusedMatMul", _matmul),
    **for_each("BatchMatMul BatchMatMulV2 BatchMatMulV3", _batch_matmul),
    **for_each("Einsum XlaEinsum", einsum),
    "SparseTensorDenseMatMul": lambda step: Fact(
        products.matmul(step.sizes(2, 2), step.dims(3, 2), step.attr("adjoint_a"), step.attr("adjoint_b"))
    ),
    "NthElement": lambda step: Fact(step.dims(0)[:-1]),
    "L2Loss": lambda step: SCALAR,
    "SoftmaxCrossEntropyWithLogits": _cross_entropy,
    "SparseSoftmaxCrossEntropyWithLogits": _sparse_cross_entropy,
    **for_each("TopK TopKV2", _top_k),
    **for_each("InTopK InTopKV2", lambda step: Fact((algebra.same_size(step.dims(0, 2)[0], *step.dims(1, 1)),))),
    **for_each("LowerBound UpperBound", like(1)),
    **for_each("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum", _unsorted_segments),
    **for_each(
        "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum SparseSegmentMean SparseSegmentSqrtN "
        "SparseSegmentSum",
        lambda step: Fact((None, *step.dims(0)[1:])),
    ),
    "BroadcastGradientArgs": _broadcast_gradient_axes,
    **for_each(
        "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient",
        lambda step: [Fact(fact.shape) for fact in step.given[1:]],
    ),
    **for_each(
        "QuantizeV2 Requantize QuantizeDownAndShrinkRange QuantizedRelu QuantizedRelu6 QuantizedReluX QuantizedBiasAdd "
        "QuantizedInstanceNorm QuantizedBatchNormWithGlobalNormalization",
        with_range(like(0)),
    ),
    "RequantizationRange": lambda step: [SCALAR, SCALAR],
    "QuantizedMatMul": with_range(_matmul),
    **for_each("QuantizedAdd QuantizedMul", with_range(lambda step: algebra.elementwise(step.given[:2]))),
}
