"""Element-wise operators, casts and reductions."""

from modelgate.analysis.shapes import algebra, folding
from modelgate.core.facts import Elements, Fact, Inferred, Rule, Step, like
from modelgate.core.tables import each, renamed

# The library knows the rarer ones.
_DTYPES = {1: "float32", 2: "uint8", 3: "int8", 6: "int32", 7: "int64", 9: "bool", 10: "float16", 11: "float64"}
_FOLDED = (
    "Add Sub Mul Div Pow Neg Abs Floor Ceil Round Sqrt Reciprocal Relu Sum=AddN Max=Maximum Min=Minimum And=LogicalAnd "
    "Or=LogicalOr Not=LogicalNot Xor=NotEqual Exp Log Sign"
)
_COMPARISONS = "Equal Less Greater LessOrEqual=LessEqual GreaterOrEqual=GreaterEqual"
_LIKE_FIRST = (
    "Acos Acosh Asin Asinh Atan Atanh BitwiseNot Celu Cos Cosh CumSum Elu Erf Gelu GroupNormalization HardSigmoid "
    "HardSwish Hardmax InstanceNormalization LRN LeakyRelu LogSoftmax LpNormalization MeanVarianceNormalization "
    "Mish PRelu RMSNormalization ReverseSequence RotaryEmbedding Scatter Selu Shrink Sigmoid Sin Sinh Softmax "
    "Softplus Softsign Swish Tan Tanh ThresholdedRelu Trilu"
)
_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


def by_library(step: Step) -> list[Fact] | None:
    from modelgate.formats.onnx.shapes import library

    return library.infer(step)


def attribute_or_input(step: Step, name: str, index: int) -> Elements | None:
    """Returns an operand that older opsets have as an attribute, and newer ones as an input."""
    found: Elements | None = step.values(index) if step.has(index) else step.attr(name)
    return found


def _elementwise(pairs: str, dtype: str | None = None) -> dict[str, Rule]:
    def rule_for(name: str) -> Rule:
        def rule(step: Step) -> Fact:
            if step.version < 7 and step.attr("broadcast"):
                return Fact(step[0].shape, dtype=dtype)
            if any(fact.shape is None for fact in step.given):
                return Fact(dtype=dtype)
            found = algebra.elementwise(step.given, folding.FUNCTIONS.get(name))
            return found._replace(dtype=dtype) if dtype else found

        return rule

    return {name: rule_for(other) for name, other in renamed(pairs).items()}


def _where(step: Step) -> Fact:
    sized = all(fact.shape is not None for fact in step.given)
    return (algebra.elementwise(step.given, folding.choose) if sized else Fact())._replace(dtype=step[1].dtype)


def _cast(step: Step) -> Inferred:
    if step.attr("to") in _DTYPES:
        return Fact(step[0].shape, step[0].value, _DTYPES[step.attr("to")])
    return by_library(step) or []


def _clip(step: Step) -> Fact:
    fact = step[0]
    for at, (bound, name) in enumerate((("min", "Maximum"), ("max", "Minimum")), 1):
        if fact.value and (step.has(at) or step.attr(bound) is not None):
            limit = Fact((), (step.scalar(at) if step.has(at) else step.attr(bound),))
            fact = algebra.elementwise([fact, limit], folding.FUNCTIONS[name])
    return Fact(fact.shape, fact.value)


def _reduction(step: Step) -> Fact:
    axes, keep = attribute_or_input(step, "axes", 1) or None, step.attr("keepdims", 1)
    if axes is None and step.attr("noop_with_empty_axes"):
        return Fact(step[0].shape)
    return algebra.reduce(step[0], axes, keep, step.op.type.removeprefix("Reduce"))


def _arg_reduction(step: Step) -> Fact:
    if step[0].shape is None:
        return Fact(dtype="int64")
    return algebra.reduce(step[0], [step.attr("axis", 0)], step.attr("keepdims", 1))._replace(dtype="int64")


def _quantize(step: Step) -> Inferred:
    if step.attr("output_dtype") and not step.has(2):
        return by_library(step) or []
    return Fact(step[0].shape, dtype=step[2].dtype if step.has(2) else "uint8")


def _dequantize(step: Step) -> Inferred:
    return by_library(step) or [] if step.attr("output_dtype") else Fact(step[0].shape, dtype=step[1].dtype)


RULES: dict[str, Rule] = {
    **_elementwise(f"{_FOLDED} Mean BitShift BitwiseAnd BitwiseOr BitwiseXor"),
    **_elementwise(f"{_COMPARISONS} IsNaN IsInf", "bool"),
    "Mod": lambda step: algebra.elementwise(step.given, folding.FUNCTIONS["Mod" if step.attr("fmod") else "FloorMod"]),
    **each(_LIKE_FIRST, like(0)),
    "Where": _where,
    "Clip": _clip,
    "Cast": _cast,
    "CastLike": lambda step: Fact(step[0].shape, step[0].value, step[1].dtype),
    **each(_REDUCTIONS, _reduction, "Reduce"),
    **each("ArgMax ArgMin", _arg_reduction),
    **each("QuantizeLinear com.microsoft::QuantizeLinear", _quantize),
    **each("DequantizeLinear com.microsoft::DequantizeLinear", _dequantize),
    "DynamicQuantizeLinear": lambda step: [
        Fact(step[0].shape, dtype="uint8"),
        Fact((), dtype="float32"),
        Fact((), dtype="uint8"),
    ],
}
