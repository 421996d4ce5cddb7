"""The operators that ONNX Runtime's optimizers and quantizers write, which the `onnx` package does not know."""

import math

from modelgate.analysis.shapes import algebra, products
from modelgate.core.facts import Fact, Rule, Size, Step, known_elements, known_sizes, like
from modelgate.core.operators import Operator
from modelgate.core.tables import each
from modelgate.formats.onnx.shapes import layers

# Where each attention operator takes the keys of earlier steps.
_PAST_KEYS = {"Attention": 4, "com.microsoft::Attention": 4, "com.microsoft::QAttention": 8}
_PAST_KEYS |= {"com.microsoft::MultiHeadAttention": 6, "com.microsoft::GroupQueryAttention": 3}


def _fused_matmul(step: Step) -> Fact:
    """Infers FusedMatMul, whose `transBatch` moves an operand's first axis behind its batch axes."""
    left, right = (
        (*shape[1:-1], shape[0], shape[-1]) if step.attr(flag) else shape
        for shape, flag in ((step.dims(0), "transBatchA"), (step.dims(1), "transBatchB"))
    )
    return Fact(products.matmul(left, right, bool(step.attr("transA")), bool(step.attr("transB"))))


def _packed_matmul(step: Step) -> Fact:
    algebra.same_size(step.size(0, -1), step.attr("K"))
    return Fact((*step.dims(0)[:-1], step.typed("N", int)))


def _packed_gather(step: Step) -> Fact:
    *leading, last = step.dims(0)
    # Bytes hold several values each; the sub-byte types have their true shape.
    packed = 8 // step.attr("bits", 4) if step[0].dtype == "uint8" else 1
    table = Fact((*leading, algebra.times(last, packed)))
    return algebra.take(table, step[1], step.attr("gather_axis", 0))._replace(dtype=step[2].dtype)


def _skip_layer_norm(step: Step) -> list[Fact]:
    statistic = Fact((*step.dims(0)[:-1], 1), dtype="float32")
    return [Fact(step[0].shape), statistic, statistic, Fact(step[0].shape)]


def _embed_layer_norm(step: Step) -> list[Fact]:
    batch, length = step.dims(0, 2)
    embedded = Fact((batch, length, step.dims(2, 2)[1]), dtype=step[2].dtype)
    return [embedded, Fact((batch,), dtype="int32"), embedded]


def _cached(step: Step, past: int, length: Size) -> Size:
    """Returns how many token positions an attention operator's key-value cache holds after it has run."""
    if not step.has(past):
        return length
    earlier = step.size(past, -2)
    return earlier if step.attr("past_present_share_buffer") else algebra.plus(earlier, length)


def _attention(step: Step) -> list[Fact]:
    (batch, length, width), (takes, gives) = step.dims(0, 3), step.dims(1, 2)
    algebra.same_size(width, takes)
    hidden, heads = (
        (step.attr("qkv_hidden_sizes") or [algebra.split_evenly(gives, 3)])[-1],
        step.typed("num_heads", int),
    )
    is_quantized = step.op.type.endswith("QAttention")
    cache = (2, batch, heads, _cached(step, 8 if is_quantized else 4, length), algebra.split_evenly(hidden, heads))
    dtype = step[3 if is_quantized else 0].dtype
    return [Fact((batch, length, hidden), dtype=dtype), Fact(cache, dtype=dtype)]


def _multi_head_attention(step: Step) -> list[Fact]:
    query, heads = step.dims(0), step.typed("num_heads", int)
    if len(query) == 5:
        return [Fact((*query[:2], algebra.times(query[2], query[4])))]
    if not step.has(2):
        return [Fact(query)]
    values = step.dims(2)
    length, size = values[2:] if len(values) == 4 else (values[1], algebra.split_evenly(values[2], heads))
    cache = (query[0], heads, _cached(step, 6, length))
    output = Fact((*query[:2], algebra.times(heads, size)))
    return [output, Fact((*cache, algebra.split_evenly(query[2], heads))), Fact((*cache, size))]


def _group_query_attention(step: Step) -> list[Fact]:
    batch, length, width = step.dims(0, 3)
    heads, shared = step.typed("num_heads", int), step.typed("kv_num_heads", int)
    size = algebra.split_evenly(width, heads if step.has(1) else heads + 2 * shared)
    cached, total = _cached(step, 3, length), step.scalar(6) if step.has(6) else None
    if total is not None:
        # A cache that has room for all positions is written in place.
        earlier = step.size(3, -2) if step.has(3) else 0
        cached = None if earlier is None else max(earlier, total)
    cache = Fact((batch, shared, cached, size))
    return [Fact((batch, length, algebra.times(heads, size))), cache, cache]


def attention_macs(step: Step, operator: Operator) -> int:
    """Returns an attention operator's MACs: queries by keys and scores by values, over all positions, masked or not."""
    query, output = known_sizes(step[0]), known_elements(step.result)
    past = _PAST_KEYS[step.op.type]
    earlier = known_sizes(step[past])[-2] if step.has(past) else 0
    if step.op.type.endswith("GroupQueryAttention") and step.outputs[1:]:
        earlier = known_sizes(step.outputs[1])[-2] - query[1]
    if operator.kernels:
        rows, kernel = math.prod(query[:-1]), known_sizes(step[1])
        width = int((step.attr("qkv_hidden_sizes") or [kernel[1] // 3])[0])
        return rows * math.prod(kernel) + (rows * width + output) * (query[1] + earlier)
    if not step.has(1):
        # The keys and values are packed with the queries.
        return 2 * output * (query[1] + earlier)
    keys = known_sizes(Fact(step.at_least(1, 3)))
    return (math.prod(query) + output) * (keys[2 if len(keys) == 4 else 1] + earlier)


def _broadcast(*indices: int) -> Rule:
    return lambda step: algebra.elementwise([step[at] for at in indices])._replace(dtype=step[indices[-1]].dtype)


_RULES: dict[str, Rule] = {
    **each(
        "Gelu BiasGelu FastGelu QuickGelu BiasSoftmax BiasAdd GroupNorm RotaryEmbedding QLinearSigmoid "
        "QLinearLeakyRelu QLinearSoftmax Trilu Inverse",
        like(0),
    ),
    "FusedConv": layers.convolution(),
    "QLinearConv": layers.convolution(3),
    "FusedGemm": layers.gemm,
    "QGemm": lambda step: layers.gemm(step, 3, step[8].dtype if step.has(8) else "float32"),
    **each("FusedMatMul TransposeMatMul", _fused_matmul),
    "DynamicQuantizeMatMul": layers.matmul,
    "MatMulIntegerToFloat": lambda step: layers.matmul(step, dtype=step[2].dtype),
    "MatMulInteger16": lambda step: layers.matmul(step, dtype="int32"),
    **each("MatMulNBits MatMulBnb4", _packed_matmul),
    "GatherBlockQuantized": _packed_gather,
    "DynamicQuantizeLSTM": layers.recurrent,
    **each("QLinearAdd QLinearMul", _broadcast(0, 3)),
    "QLinearWhere": _broadcast(0, 1, 4),
    "QLinearConcat": lambda step: algebra.concat(step.given[2::3], step.attr("axis"))._replace(dtype=step[1].dtype),
    "QLinearAveragePool": layers.pool,
    "QLinearGlobalAveragePool": layers.global_pool,
    **each("SkipLayerNormalization SkipSimplifiedLayerNormalization", _skip_layer_norm),
    "EmbedLayerNormalization": _embed_layer_norm,
    "BiasSplitGelu": lambda step: Fact((*step.dims(0)[:-1], algebra.split_evenly(step.size(0, -1), 2))),
    **each("Attention QAttention", _attention),
    "MultiHeadAttention": _multi_head_attention,
    "GroupQueryAttention": _group_query_attention,
}
RULES = {f"com.microsoft::{name}": rule for name, rule in _RULES.items()}
