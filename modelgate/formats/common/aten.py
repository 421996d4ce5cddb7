"""PyTorch's operators, which torch.export and ExecuTorch share.

An `Op` has one input for each argument, None unless that is a tensor; the tensors of lists follow. Its attributes have
every argument too, in order.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from modelgate.core.dialect import Dialect
from modelgate.core.facts import OperandError, Step, known_elements, known_sizes, whole
from modelgate.core.model import Graph, Op, Scaling, TensorKey
from modelgate.core.operators import OTHER, Operator, activations, alike, with_traits
from modelgate.core.shape_rules import ShapeRules
from modelgate.core.tables import each

# As c10 numbers them.
DTYPES = {
    **dict(
        enumerate("uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool".split())
    ),
    **dict(enumerate("qint8 quint8 qint32 bfloat16 quint4x2 quint2x4".split(), 12)),
    **dict(
        enumerate("uint16 float8_e5m2 float8_e4m3fn float8_e5m2fnuz float8_e4m3fnuz uint16 uint32 uint64".split(), 22)
    ),
}
_CONVOLUTION = Operator("convolution", (1,), (2,), channel_axes=(0,))
_TRANSPOSED = _CONVOLUTION._replace(family="transposed_convolution")
_PRODUCT = Operator("matrix_product", (1,))
_FUSED_ATTENTION = "flash_attention flash_attention_for_cpu efficient_attention cudnn_attention attention_math"
_BATCH_NORMS = "batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional"
_TABLE = with_traits(
    {
        **each("conv1d conv2d conv3d convolution _convolution", _CONVOLUTION),
        **each("conv_transpose1d conv_transpose2d conv_transpose3d", _TRANSPOSED),
        "linear": _PRODUCT._replace(biases=(2,)),
        **each("mm bmm mv dot vdot inner matmul linalg_matmul _int_mm _scaled_mm _weight_int8pack_mm", _PRODUCT),
        **each("_weight_int4pack_mm _weight_int4pack_mm_for_cpu", _PRODUCT),
        **each("addmm baddbmm addmv", Operator("matrix_product", (2,), (0,), data=1)),
        "einsum": Operator("einsum"),
        "scaled_dot_product_attention": Operator("attention"),
        **each(_FUSED_ATTENTION, Operator("attention"), "_scaled_dot_product_"),
        **each("lstm gru rnn_tanh rnn_relu", Operator("recurrent")),
        **each("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", Operator("recurrent", (2, 3), (4, 5))),
        **each(
            "addbmm bilinear _trilinear tensordot chain_matmul linalg_multi_dot conv_tbc _grouped_mm mkldnn_rnn_layer "
            "_native_multi_head_attention _transformer_encoder_layer_fwd convolution_backward",
            Operator("opaque"),
        ),
        **alike(
            "arithmetic",
            "add=Add sub=Sub rsub=Sub mul=Mul div=RealDiv pow=Pow maximum=Maximum minimum=Minimum gt=Greater lt=Less "
            "ge=GreaterEqual le=LessEqual eq=Equal ne=NotEqual reciprocal=Reciprocal square=Square log=Log neg=Neg "
            "rsqrt=Rsqrt",
        ),
        **alike("pooling", "avg_pool1d=AvgPool avg_pool2d=AvgPool max_pool1d=MaxPool max_pool2d=MaxPool"),
        **alike("pooling", "max_pool2d_with_indices=MaxPool adaptive_avg_pool1d=Mean adaptive_avg_pool2d=Mean"),
        **alike("pooling", "_adaptive_avg_pool2d=Mean"),
        **alike("reduction", "mean=Mean sum=Sum argmax=ArgMax argmin=ArgMin"),
        **alike("softmax", "softmax=Softmax _softmax=Softmax"),
        **activations(
            "relu relu6 leaky_relu prelu elu selu gelu mish silu=swish sigmoid tanh softplus hardswish=hard_swish "
            "hardsigmoid=hard_sigmoid"
        ),
        "hardtanh": Operator("activation"),
        **each(
            f"{_BATCH_NORMS} _native_batch_norm_legit_no_training instance_norm rms_norm", Operator("normalization")
        ),
        **each("layer_norm native_layer_norm group_norm native_group_norm", Operator("normalization")),
        **each("embedding embedding_byte embedding_2bit embedding_4bit", Operator("lookup", (0,), data=1)),
        **each("tensor channel channel_group token", Operator("quantization"), "quantize_per_"),
        **each("tensor channel channel_group token", Operator("quantization"), "dequantize_per_"),
        **each("quantize_affine dequantize_affine", Operator("quantization")),
    },
    {
        "copies": "clone alias alias_copy detach detach_copy contiguous lift_fresh_copy _clone_dim_order",
        "casts": "to _to_copy _to_dim_order_copy type_as",
        "transposes": "t t_copy transpose transpose_copy permute permute_copy",
        "reshapes": "view view_copy et_view reshape flatten squeeze squeeze_copy unsqueeze unsqueeze_copy",
        "dropout": "dropout native_dropout feature_dropout alpha_dropout",
        "batch_norm": _BATCH_NORMS,
        "debug": "_print",
    },
)
# Of the operators that come with the frameworks, and whose cost is all in the table.
_NAMESPACES = frozenset(
    "aten prims dim_order_ops executorch_prim quantized_decomposed torchao _operator math torch profiler".split()
)
TRANSPOSED_FLAG = 6


def split_name(op_type: str) -> tuple[str, str]:
    """Returns the namespace and the name of `aten.add.Tensor` or `aten::add.out`."""
    namespace, name, *_ = *op_type.replace("::", ".").split("."), ""
    return namespace, name


def is_stock(op_type: str) -> bool:
    return split_name(op_type)[0] in _NAMESPACES


@lru_cache(4096)
def describe(op_type: str) -> Operator:
    namespace, name = split_name(op_type)
    if namespace not in _NAMESPACES or (namespace == "torchao" and "quant" not in name and "qparams" not in name):
        return Operator("opaque")
    if namespace in ("_operator", "math", "torch", "executorch_prim") and name != "et_view":
        # These compute with sizes, and not with tensors.
        return OTHER
    if name.endswith("_") and not name.endswith("__"):
        return _TABLE.get(name[:-1], OTHER).having("has_effects")
    is_gradient = name.endswith(("_backward", "_backward_data"))
    return _TABLE.get(name, OTHER).having("gradient") if is_gradient else _TABLE.get(name, OTHER)


def argument(op: Op, place: int) -> Any:
    return next(iter(list(op.attributes.values())[place:]), None)


class Aten(Dialect):
    def describe_type(self, op_type: str) -> Operator:
        return describe(op_type)

    def describe(self, op: Op) -> Operator:
        operator = self.describe_type(op.type)
        is_general = operator is _CONVOLUTION and split_name(op.type)[1].endswith("convolution")
        return _TRANSPOSED if is_general and argument(op, TRANSPOSED_FLAG) is True else operator

    def in_training_mode(self, graph: Graph, op: Op) -> bool:
        if "dropout" in self.describe(op).traits:
            return argument(op, 2) is True and argument(op, 1) != 0
        # Without running statistics, it computes its own in either mode.
        return argument(op, 5) is True and op.inputs[3:4] != (None,)

    def scalings(self, graph: Graph, op: Op, key: TensorKey) -> Iterator[Scaling]:
        from modelgate.analysis.graph import wiring
        from modelgate.analysis.weights.scales import spread_over, stored_weight

        name, shape = split_name(op.type)[1], whole(graph.tensor(key).shape or ())
        if op.inputs[0] != key or not name.startswith(("dequantize_", "embedding_byte")):
            return
        first = 2 if name == "dequantize_affine" else 1
        if isinstance(scale := argument(op, first), float):
            zero_point = argument(op, first + 1)
            yield Scaling((scale,), (zero_point,) if isinstance(zero_point, int) else ())
            return
        scales, zero = stored_weight(self, graph, wiring.given(op, first)), wiring.given(op, first + 1)
        scaling = Scaling(scales, () if zero is None else stored_weight(self, graph, zero))
        if name == "dequantize_per_channel" and isinstance(axis := argument(op, 3), int):
            yield scaling._replace(axis=axis)
        else:
            yield spread_over(shape, (*scales.shape, *[1] * len(shape))[: len(shape)], scaling)


class AtenRules(ShapeRules):
    def macs(self, step: Step, operator: Operator) -> int | None:
        if operator.family != "recurrent" or operator.kernels:
            return None
        # The parameters come as one list, after the states. Of all those, only the kernels are matrices.
        kernels = (fact for fact in step.given[1:] if len(known_sizes(fact)) == 2)
        return math.prod(known_sizes(step[0])[:-1]) * sum(map(known_elements, kernels))

    def window(self, step: Step) -> int:
        kernel = argument(step.op, 1)
        if not isinstance(kernel, tuple) or None in whole(kernel):
            raise OperandError("it lacks the size of its window")
        return int(math.prod(kernel * 2 if len(kernel) == 1 and "2d" in step.op.type else kernel))
