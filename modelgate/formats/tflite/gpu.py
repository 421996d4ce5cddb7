"""This module works out which operators the GPU delegate accepts, by the checks of `gpu_compatibility.cc`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from modelgate.core import display
from modelgate.core.model import Graph, Op, Tensor, TensorKey
from modelgate.core.tables import each
from modelgate.core.targets import Delegation
from modelgate.formats.tflite.model import TfliteModel

_SOURCE = "TensorFlow 2.17.1"
_FLOATS = ("float16", "float32")
# The delegate's own parser adds this limit.
_NEWEST = {"FULLY_CONNECTED": 9}
_ABSENT = Tensor("", stored_shape=())


class _Node:
    def __init__(self, graph: Graph, op: Op, constants: set[TensorKey | None]) -> None:
        self.op, self._graph = op, graph
        # For each input that is present, whether it is a constant.
        self.is_constant = [key in constants for key in op.inputs if key is not None]
        self.at_run_time = self.is_constant.count(False)

    def tensor(self, place: int) -> Tensor:
        """Returns the input tensor at this index, or the first output for a negative index."""
        key = (*(self.op.outputs if place < 0 else self.op.inputs[place:]), None)[0]
        return _ABSENT if key is None else self._graph.tensor(key)

    def shape(self, place: int) -> tuple[int, ...]:
        return self.tensor(place).stored_shape or ()

    def option(self, name: str) -> Any:
        return self.op.attributes.get(name)


# A check yields the reasons why the delegate refuses an operator.
Check = Callable[[_Node], Iterator[str]]


def _unless(holds: Callable[[_Node], object], reason: str) -> Check:
    return lambda node: iter(() if holds(node) else (reason,))


def _computed(*counts: int) -> Check:
    reason = f"it takes {' or '.join(map(str, counts))} of its inputs at run time, and the others as constants"
    return _unless(lambda node: node.at_run_time in counts, reason)


def _depthwise(node: _Node) -> Iterator[str]:
    if any(len(node.shape(at)) != 4 for at in (0, 1, -1)):
        yield "its tensors must have 4 dimensions"
        return
    depth, channels, multiplier = node.shape(0)[3], node.shape(-1)[3], node.option("depth_multiplier") or 0
    if channels != depth * multiplier or (multiplier != 1 and depth != 1):
        yield f"a depth multiplier of {multiplier} on {display.plural(depth, 'channel')}"
    if len(node.op.inputs) > 2 and math.prod(node.shape(2)) != channels:
        yield "its bias must have one value for each channel"


def _broadcast(node: _Node) -> Iterator[str]:
    longer, shorter = sorted((node.shape(0), node.shape(1)), key=len, reverse=True)
    ranks = len(longer), len(shorter)
    if ranks[0] == ranks[1] or ranks[1] < 2 or (ranks == (4, 3) and longer[0] == 1):
        return
    if not (ranks == (4, 2) and (shorter == (longer[0], longer[3]) or (longer[0], *shorter) == (1, 1, 1))):
        yield f"it does not broadcast {display.shape(shorter)} to {display.shape(longer)}"


def _is_no_outer_product(node: _Node) -> bool:
    pairs = list(zip(node.shape(0), node.shape(1), strict=False))
    is_crossed = any(left < right for left, right in pairs) and any(left > right for left, right in pairs)
    return len(node.shape(0)) != len(node.shape(1)) or not is_crossed


def _cast(node: _Node) -> Iterator[str]:
    types = node.tensor(0).dtype, node.tensor(-1).dtype
    if not (set(types) <= {"float32", "int32"} or ("bool" in types and not set(types).isdisjoint(_FLOATS))):
        yield f"it does not cast {types[0]} to {types[1]}"


def _select(node: _Node) -> Iterator[str]:
    if node.tensor(0).dtype not in ("bool", *_FLOATS) or any(node.tensor(at).dtype not in _FLOATS for at in (1, 2)):
        yield "it chooses only between floats"
    if any(node.shape(at) not in ((), (1,), node.shape(-1)) for at in (1, 2)):
        yield "each choice must be a scalar, or of the output's shape"


def _one_hot(node: _Node) -> Iterator[str]:
    shape = node.shape(0)
    if node.tensor(0).dtype != "int32" or node.option("axis") not in (-1, *shape[-1:]):
        yield "it needs int32 indices, and the last axis"
    if any(size != 1 for size in shape[len(shape) > 3 : -1]):
        yield "only the batch and the last axis of its indices may be above 1"
    if not all(node.is_constant[2:]) or any(node.tensor(at).dtype != "float32" for at in (2, 3)):
        yield "its two values must be float32 constants"


def _lstm(node: _Node) -> Iterator[str]:
    is_basic = node.option("kernel_type") == "BASIC"
    if node.option("fused_activation_function") != "TANH":
        yield "its activation must be tanh"
    if is_basic and (node.option("cell_clip") or node.option("proj_clip") or node.at_run_time != 3):
        yield "a basic cell must have constant weights, and no clipping"


_ONE, _ONE_OR_TWO = _computed(1), _computed(1, 2)
_ACTIVATION = _unless(
    lambda node: node.option("fused_activation_function") != "SIGN_BIT", "its activation is the sign bit"
)
_AXES = _unless(lambda node: node.tensor(1).dtype == "int32", "its axes must be int32")
_RANK_3_OR_4 = _unless(lambda node: len(node.shape(0)) in (3, 4), "its input must have 3 or 4 dimensions")
_PADS = _unless(lambda node: node.shape(1) in ((3, 2), (4, 2)), "its input must have 3 or 4 dimensions")
_CHECKS: Mapping[str, Sequence[Check]] = {
    **each("BATCH_MATMUL CONCATENATION PACK PRELU SPLIT SPLIT_V RELU RELU6 RELU_N1_TO_1 LEAKY_RELU", ()),
    **each("ABS COS ELU EXP FLOOR GELU LOG LOGISTIC NEG RSQRT SIGN SIN SQRT SQUARE TANH", (_ONE,)),
    **each("HARD_SWISH QUANTIZE RESHAPE RESIZE_NEAREST_NEIGHBOR TILE TRANSPOSE MaxPoolingWithArgmax2D", (_ONE,)),
    **each(
        "DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LOGICAL_AND LESS LESS_EQUAL MAXIMUM MINIMUM NOT_EQUAL POW "
        "SQUARED_DIFFERENCE SUB",
        (_ONE_OR_TWO, _ACTIVATION),
    ),
    "ADD": (_broadcast,),
    "MUL": (_broadcast, _ACTIVATION, _unless(_is_no_outer_product, "each operand is the smaller along some axis")),
    **each("AVERAGE_POOL_2D MAX_POOL_2D", (_ONE, _ACTIVATION)),
    "CONV_2D": (_computed(0, 1, 2), _ACTIVATION),
    "DEPTHWISE_CONV_2D": (_computed(0, 1, 2), _ACTIVATION, _depthwise),
    "TRANSPOSE_CONV": (_computed(0, 1, 2),),
    "Convolution2DTransposeBias": (),
    **each("MaxUnpooling2D Resampler", (_computed(2),)),
    "FULLY_CONNECTED": (
        _computed(1, 2),
        _unless(lambda node: not any(node.is_constant[:1]), "its input is a constant"),
        _unless(lambda node: node.option("weights_format") in (None, "DEFAULT"), "its weights are shuffled"),
        _unless(
            lambda node: not node.option("keep_num_dims") or len(node.shape(0)) == len(node.shape(-1)),
            "its output has another rank than its input",
        ),
    ),
    "CAST": (_ONE, _cast),
    "CUMSUM": (_ONE, _AXES, _unless(lambda node: node.tensor(0).dtype in _FLOATS, "it sums only floats")),
    "DENSIFY": (_computed(0),),
    "DEQUANTIZE": (_unless(lambda node: node.tensor(0).dtype != "int16", "it does not take int16"),),
    **each(
        "DEPTH_TO_SPACE SPACE_TO_DEPTH", (_ONE, _unless(lambda node: node.option("block_size") != 1, "its block is 1"))
    ),
    "GATHER": (
        _ONE_OR_TWO,
        _unless(lambda node: len(node.shape(1)) == 1, "its indices must have 1 dimension"),
        _unless(lambda node: node.tensor(1).dtype == "int32", "its indices must be int32"),
    ),
    "LSTM": (_lstm,),
    **each("MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM", (_ONE, _AXES)),
    "ONE_HOT": (_one_hot,),
    **each("PAD PADV2", (_ONE, _PADS)),
    "MIRROR_PAD": (_ONE, _PADS, _unless(lambda node: node.option("mode") != "SYMMETRIC", "its mode must be REFLECT")),
    "RESIZE_BILINEAR": (
        _ONE,
        _unless(
            lambda node: not (node.option("align_corners") and node.option("half_pixel_centers")),
            "it has both align_corners and half_pixel_centers",
        ),
    ),
    **each("SELECT SELECT_V2", (_select,)),
    "SLICE": (_RANK_3_OR_4,),
    "STRIDED_SLICE": (
        _RANK_3_OR_4,
        _unless(
            lambda node: not any(node.option(f"{name}_mask") for name in ("ellipsis", "new_axis", "shrink_axis")),
            "it adds or drops an axis, or has an ellipsis",
        ),
    ),
    "SOFTMAX": (_unless(lambda node: node.option("beta") == 1, "its beta must be 1"),),
}


def delegation(model: TfliteModel) -> Delegation:
    refused, partitions = list[tuple[Op, str]](), []
    for graph in model.graphs.values():
        constants: set[TensorKey | None] = {key for key, tensor in graph.tensors.items() if tensor.weight}
        ops, own = [], dict[int, tuple[Op, str]]()
        for op in graph.ops:
            node = _Node(graph, op, constants)
            # The delegate looks through these, and takes the weights behind them.
            unpacks = op.type == "DENSIFY" or (op.type == "DEQUANTIZE" and node.tensor(0).dtype == "float16")
            if unpacks and all(node.is_constant):
                constants.update(op.outputs)
                continue
            ops.append(op)
            if reason := next(_reasons(node), None):
                own[id(op)] = op, reason
        refused += own.values()
        partitions.append(_partitions(ops, own))
    return Delegation(refused, partitions, _SOURCE)


def _reasons(node: _Node) -> Iterator[str]:
    op = node.op
    if op.type not in _CHECKS:
        yield "the delegate has no such operator"
    if op.version > _NEWEST.get(op.type, op.version):
        yield f"it is of version {op.version}, and the delegate takes up to {_NEWEST[op.type]}"
    yield from (reason for check in _CHECKS.get(op.type, ()) for reason in check(node))


def _partitions(ops: Sequence[Op], refused: Mapping[int, object]) -> list[list[Op]]:
    """Returns the groups of operators that the delegate runs.

    Accepted and refused groups alternate, and each takes every operator that is ready to run.
    """
    stretch_of, stretches = dict[TensorKey | None, int](), dict[int, list[Op]]()
    for op in ops:
        parity = (id(op) in refused) != (id(ops[0]) in refused)
        ready = max((stretch_of.get(key, 0) for key in op.inputs if key is not None), default=0)
        stretch = ready + (ready + parity) % 2
        stretch_of.update(dict.fromkeys(op.outputs, stretch))
        if id(op) not in refused:
            stretches.setdefault(stretch, []).append(op)
    return sorted(stretches.values(), key=len, reverse=True)
