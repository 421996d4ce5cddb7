"""Shape rules for element-wise operators, reductions and matrix products."""

from itertools import accumulate

from modelgate.analysis.shapes import algebra, folding, products
from modelgate.core.facts import SCALAR, Fact, Rule, Step, like, listed, whole
from modelgate.core.tables import each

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
    "Xlog1py Xlogy Zeta IgammaGradA RandomGammaGrad"
)
_LIKE_FIRST = (
    "ApproximateEqual Bucketize CheckNumerics CheckNumericsV2 Cholesky ClipByValue Cumprod CumulativeLogsumexp "
    "Dequantize FakeQuantWithMinMaxArgs FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVars "
    "FakeQuantWithMinMaxVarsPerChannel LogSoftmax MatrixBandPart MatrixInverse MatrixSetDiag MatrixSetDiagV2 "
    "MatrixSetDiagV3 QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 "
    "Softmax RandomShuffle StatelessShuffle Cross MatrixSquareRoot"
)
_ALL_ALIKE = (
    "AccumulateNV2 EluGrad InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad SigmoidGrad "
    "SoftplusGrad SoftsignGrad SqrtGrad TanhGrad"
)


def elementwise(name: str) -> Rule:
    return lambda step: algebra.elementwise(step.given, folding.FUNCTIONS.get(name))


def with_range(rule: Rule) -> Rule:
    """Wraps a shape rule for a quantized operator, which also outputs the minimum and maximum of its result."""
    return lambda step: [listed(rule(step))[0], SCALAR, SCALAR]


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


def _running_sum(step: Step) -> Fact:
    plain = step[0].rank == 1 and not step.attr("exclusive") and not step.attr("reverse")
    items = step.known(0) if plain else None
    return Fact(step[0].shape, items and tuple(accumulate(items)))


def _select(step: Step) -> Fact:
    shape = algebra.same_shape(step[1].shape, step[2].shape)
    return Fact(shape, folding.apply(folding.choose, step.given, shape) if step[0].shape in ((), shape) else None)


def _matmul(step: Step) -> Fact:
    flips = step.attr("transpose_a", False), step.attr("transpose_b", False)
    return Fact(products.matmul(step.dims(0, 2), step.dims(1, 2), *flips))


def _batch_matmul(step: Step) -> Fact:
    return Fact(products.matmul(step.dims(0), step.dims(1), step.attr("adj_x", False), step.attr("adj_y", False)))


def _cross_entropy(step: Step) -> list[Fact]:
    shape = algebra.broadcast(*(fact.shape or (None, None) for fact in step.given))
    return [Fact(shape[:1]), Fact(shape)]


def _sparse_cross_entropy(step: Step) -> list[Fact]:
    rows, classes = step.dims(0, 2)
    rows = algebra.same_size(rows, *step.dims(1, 1))
    return [Fact((rows,)), Fact((rows, classes))]


def _top_k(step: Step) -> list[Fact]:
    return [Fact((*step.dims(0)[:-1], step.scalar(1) if step.has(1) else step.attr("k")))] * 2


def _unsorted_segments(name: str) -> Rule:
    def rule(step: Step) -> Fact:
        shape = (step.scalar(2), *step.dims(0)[len(step.dims(1)) :])
        return Fact(shape, folding.segments(name, step[0], step.known(1), whole(shape)[0]))

    return rule


def _broadcast_gradient_axes(step: Step) -> list[Fact]:
    """Returns the axes to sum over, to bring a gradient back to the shape of each operand."""
    left, right = step.known(0), step.known(1)
    if left is None or right is None:
        return [Fact((None,))] * 2
    shapes = left, right
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    axes = [[at for at, size in enumerate(shape) if size == 1 and left != right] for shape in padded]
    return [algebra.vector(axis) for axis in axes]


RULES: dict[str, Rule] = {
    **{name: elementwise(name) for name in f"{_UNARY} {_BROADCASTING}".split()},
    **{name: reduction(name) for name in REDUCTIONS},
    **each(_LIKE_FIRST, like(0)),
    **each(_ALL_ALIKE, lambda step: Fact(algebra.same_shape(*(fact.shape for fact in step.given)))),
    "Cast": lambda step: Fact(step[0].shape, step[0].value),
    "AddN": _add_n,
    "Cumsum": _running_sum,
    "Select": _select,
    **each("ArgMax ArgMin", _arg_reduction),
    **each("MatMul SparseMatMul _FusedMatMul", _matmul),
    **each("BatchMatMul BatchMatMulV2 BatchMatMulV3", _batch_matmul),
    **each("Einsum XlaEinsum", products.einsum),
    "SparseTensorDenseMatMul": lambda step: Fact(
        products.matmul(step.sizes(2, 2), step.dims(3, 2), step.attr("adjoint_a"), step.attr("adjoint_b"))
    ),
    "NthElement": lambda step: Fact(step.dims(0)[:-1]),
    "L2Loss": lambda step: SCALAR,
    "SoftmaxCrossEntropyWithLogits": _cross_entropy,
    "SparseSoftmaxCrossEntropyWithLogits": _sparse_cross_entropy,
    **each("TopK TopKV2", _top_k),
    **each("InTopK InTopKV2", lambda step: Fact((algebra.same_size(step.dims(0, 2)[0], *step.dims(1, 1)),))),
    **each("LowerBound UpperBound", like(1)),
    **{f"UnsortedSegment{name}": _unsorted_segments(name) for name in ("Max", "Min", "Prod", "Sum")},
    **each(
        "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum SparseSegmentMean SparseSegmentSqrtN "
        "SparseSegmentSum",
        lambda step: Fact((None, *step.dims(0)[1:])),
    ),
    **{
        f"SparseSegment{kind}{form}": lambda step: Fact((step.scalar(3), *step.dims(0)[1:]))
        for kind in ("Mean", "SqrtN", "Sum")
        for form in ("WithNumSegments", "Grad")
    },
    **each(
        "MeanGradV2 SqrtNGradV2 SumGradV2",
        lambda step: [Fact((None, *step.dims(0)[1:])), Fact((None,))],
        "SparseSegment",
    ),
    "BroadcastGradientArgs": _broadcast_gradient_axes,
    **each(
        "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient QuantizeAndDequantizeV4Grad",
        lambda step: [Fact(fact.shape) for fact in step.given[1:]],
    ),
    **each(
        "Requantize QuantizeDownAndShrinkRange QuantizedRelu QuantizedRelu6 QuantizedReluX QuantizedBiasAdd "
        "QuantizedInstanceNorm QuantizedBatchNormWithGlobalNormalization",
        with_range(like(0)),
    ),
    "QuantizeV2": lambda step: [
        Fact(step[0].shape),
        *[SCALAR if step.attr("axis", -1) < 0 else Fact(step[1].shape)] * 2,
    ],
    "RequantizationRange": lambda step: [SCALAR, SCALAR],
    "QuantizedMatMul": with_range(_matmul),
    **each("QuantizedAdd QuantizedMul", with_range(lambda step: algebra.elementwise(step.given[:2]))),
}
