"""The operations of ML programs. Their types are stored, so these matter past a flexible size."""

from collections.abc import Sequence
from typing import Any

from modelgate.analysis.shapes import algebra, folding, products, slicing
from modelgate.core.facts import Dims, Elements, Fact, OperandError, Rule, Step, UnknownError, dims, like, paired, whole
from modelgate.core.tables import each, renamed
from modelgate.formats.coreml.program import Operation


def place(step: Step, name: str) -> int | None:
    details = step.op.details
    return details.places[name][0] if isinstance(details, Operation) and name in details.places else None


def arguments(step: Step, name: str) -> list[Fact]:
    details = step.op.details
    if not isinstance(details, Operation) or name not in details.places:
        raise OperandError(f"its argument {name} is missing")
    return [step[at] for at in details.places[name]]


def _argument(step: Step, name: str) -> Fact:
    return arguments(step, name)[0]


def _partial(step: Step, name: str, default: Sequence[Any] | None = None) -> Elements:
    if (at := place(step, name)) is not None:
        return step.partial(at)
    if default is None:
        raise OperandError(f"its argument {name} is missing")
    return tuple(default)


def numbers(step: Step, name: str, default: Sequence[Any] | None = None) -> Elements:
    if None in (found := _partial(step, name, default)):
        raise UnknownError
    return found


def setting(step: Step, name: str, default: Any = None) -> Any:
    return (numbers(step, name, None if default is None else (default,)) or (default,))[0]


def _elementwise(pairs: str, *names: str) -> dict[str, Rule]:
    def rule_for(function: str) -> Rule:
        return lambda step: algebra.elementwise(
            [_argument(step, name) for name in names], folding.FUNCTIONS.get(function)
        )

    return {name: rule_for(function) for name, function in renamed(pairs).items()}


def _sliding(step: Step, kernel: Dims) -> tuple[Dims, Dims, Elements, Elements, Sequence[products.Padding]]:
    rank, kind = len(kernel), step.attr("pad_type", "valid").lower()
    pads = numbers(step, "pad", (0,) * 2 * rank) if kind == "custom" else (0,) * 2 * rank
    paddings = ["SAME"] * rank if kind.startswith("same") else paired(pads[::2], pads[1::2])
    strides, dilations = (numbers(step, name, (1,) * rank) for name in ("strides", "dilations"))
    return step.dims(0, rank + 2)[2:], kernel, strides, dilations, paddings


def _convolution(step: Step) -> Fact:
    width, _, *kernel = step.at_least(1, 3)
    sizes = products.slide(*_sliding(step, tuple(kernel)))
    return Fact((step.dims(0, len(kernel) + 2)[0], width, *sizes))


def _transposed_convolution(step: Step) -> Fact:
    if place(step, "output_shape") is not None:
        return Fact(_partial(step, "output_shape"))
    _, width, *kernel = step.at_least(1, 3)
    sizes = products.unslide(*_sliding(step, tuple(kernel)))
    return Fact((step.dims(0, len(kernel) + 2)[0], algebra.times(width, setting(step, "groups", 1)), *sizes))


def _pool(step: Step) -> Fact:
    sizes = products.slide(*_sliding(step, numbers(step, "kernel_sizes")), setting(step, "ceil_mode", False))
    return Fact((*step.dims(0, len(sizes) + 2)[:2], *sizes))


def _einsum(step: Step) -> Fact:
    _, result, sizes = products.einsum_terms(step.typed("equation", str), [*map(dims, arguments(step, "values"))])
    return Fact(tuple(map(sizes.get, result)))


def _recurrent(step: Step) -> list[Fact]:
    length, batch, _ = step.dims(0, 3)
    width = dims(_argument(step, "initial_h"), 2)[1]
    return [Fact((length if setting(step, "output_sequence", False) else 1, batch, width)), *[Fact((batch, width))] * 2]


def _reduction(name: str) -> Rule:
    def rule(step: Step) -> Fact:
        axes = (setting(step, "axis", -1),) if name.startswith("arg") else numbers(step, "axes", ()) or None
        return algebra.reduce(step[0], axes, setting(step, "keep_dims", False), name.capitalize())

    return rule


def _reshape(step: Step) -> Fact:
    """Returns a reshape's output shape. A 0 keeps the input's size that is as far from the end."""
    target = whole(_partial(step, "shape"))
    return algebra.reshape(
        step[0], [step.size(0, at - len(target)) if size == 0 else size for at, size in enumerate(target)]
    )


def _reshape_like(step: Step) -> Fact:
    parts = paired(*(arguments(step, name) for name in ("ref_tensors", "begins", "ends", "end_masks")))
    if any(not fact.value for _, *bounds in parts for fact in bounds):
        raise UnknownError
    cuts = (dims(like)[begin.value[0] : None if mask.value[0] else end.value[0]] for like, begin, end, mask in parts)
    return algebra.reshape(step[0], [size for part in cuts for size in part])


def _concat(step: Step) -> Fact:
    parts = [algebra.unsqueeze(fact, [0]) if fact.shape == () else fact for fact in arguments(step, "values")]
    found = algebra.concat(parts, setting(step, "axis"))
    # Interleaved values are in another order.
    return Fact(found.shape) if setting(step, "interleave", False) else found


def _split(step: Step) -> list[Fact]:
    axis, count = setting(step, "axis"), len(step.op.outputs)
    if place(step, "split_sizes") is None:
        return algebra.split(step[0], axis, [algebra.split_evenly(step.size(0, axis), count)] * count)
    return algebra.split(step[0], axis, _partial(step, "split_sizes"))


def _pad(step: Step) -> Fact:
    pads = _partial(step, "pad")
    pads = (0,) * (2 * len(step.dims(0)) - len(pads)) + pads
    return algebra.pad(step[0], pads[::2], pads[1::2])


def _slice_by_index(step: Step) -> Fact:
    starts, stops = _partial(step, "begin"), _partial(step, "end")
    from_start, to_end, dropped = (numbers(step, f"{name}_mask", ()) for name in ("begin", "end", "squeeze"))
    strides = _partial(step, "stride", (1,) * len(starts))
    return slicing.strided(step[0], starts, stops, strides, from_start, to_end, (), (), dropped)


def _slice_by_size(step: Step) -> Fact:
    rows = paired(step.dims(0), _partial(step, "begin"), _partial(step, "size"))
    if any(start is None or size is None for _, start, size in rows):
        return Fact(tuple(None if size == -1 else size for *_, size in rows))
    return algebra.cut(step[0], [slice(start, None if size == -1 else start + size or None) for _, start, size in rows])


def _upsample(step: Step) -> Fact:
    factors = (setting(step, f"scale_factor_{side}", 1) for side in ("height", "width"))
    return products.ending(step, *map(algebra.scaled, step.at_least(0, 2)[-2:], factors))


def _crop(step: Step) -> Fact:
    height, width = (-sum(numbers(step, f"crop_{side}")) for side in ("height", "width"))
    return products.ending(step, algebra.plus(step.size(0, -2), height), algebra.plus(step.size(0, -1), width))


def _sizes_of(*names: str) -> Rule:
    return lambda step: products.ending(step, *(_partial(step, name, (1,))[0] for name in names))


def _blocks(name: str, to_depth: bool) -> Rule:
    return lambda step: algebra.move_blocks(step[0], setting(step, name), 1, to_depth)


_SAME_SHAPE = (
    "acos argsort asin atan atanh band_part batch_norm clamped_relu clip coreml_update_state cos cosh cumsum "
    "dequantize elu erf exp2 fill_like gelu instance_norm inverse l2_norm layer_norm leaky_relu linear_activation "
    "local_response_norm prelu quantize read_state relu6 reverse reverse_sequence rsqrt scaled_tanh scatter "
    "scatter_along_axis scatter_nd sigmoid sigmoid_hard silu sin sinh slice_update softmax softplus "
    "softplus_parametric softsign tan tanh threshold thresholded_relu"
)
_UNARY = (
    "abs=Abs ceil=Ceil exp=Exp floor=Floor log=Log logical_not=LogicalNot relu=Relu round=Round sign=Sign sqrt=Sqrt "
    "square=Square"
)
_BINARY = (
    "add=Add sub=Sub mul=Mul real_div=RealDiv floor_div=FloorDiv mod=FloorMod pow=Pow maximum=Maximum minimum=Minimum "
    "equal=Equal not_equal=NotEqual less=Less less_equal=LessEqual greater=Greater greater_equal=GreaterEqual "
    "logical_and=LogicalAnd logical_or=LogicalOr logical_xor=NotEqual"
)
_REDUCTIONS = "argmax argmin l1_norm l2_norm log_sum log_sum_exp max mean min prod sum sum_square"
RULES: dict[str, Rule] = {
    **each(_SAME_SHAPE, like(0)),
    **each("identity cast", lambda step: Fact(step[0].shape, step[0].value)),
    **_elementwise(_UNARY, "x"),
    **_elementwise(_BINARY, "x", "y"),
    **_elementwise("select=SelectV2", "cond", "a", "b"),
    **{f"reduce_{name}": _reduction(name) for name in _REDUCTIONS.split()},
    **each("conv conv_quantized", _convolution),
    "conv_transpose": _transposed_convolution,
    **each("avg_pool l2_pool max_pool", _pool),
    "linear": lambda step: Fact(products.matmul(step.dims(0), step.dims(1, 2), False, True)),
    "matmul": lambda step: Fact(
        products.matmul(step.dims(0), step.dims(1), *(setting(step, f"transpose_{side}", False) for side in "xy"))
    ),
    "einsum": _einsum,
    "scaled_dot_product_attention": lambda step: products.ending(step, step.size(2, -1)),
    **each("lstm gru rnn", _recurrent),
    "shape": lambda step: algebra.vector(step.dims(0)),
    "reshape": _reshape,
    "reshape_like": _reshape_like,
    "flatten2d": lambda step: algebra.flatten(step[0], setting(step, "axis", 1)),
    "expand_dims": lambda step: algebra.unsqueeze(step[0], numbers(step, "axes")),
    "squeeze": lambda step: algebra.squeeze_ones(step[0], numbers(step, "axes", ()) or None),
    "transpose": lambda step: algebra.transpose(step[0], numbers(step, "perm")),
    "concat": _concat,
    "stack": lambda step: algebra.stack(arguments(step, "values"), setting(step, "axis")),
    "split": _split,
    "tile": lambda step: algebra.tile(step[0], _partial(step, "reps")),
    "pad": _pad,
    "slice_by_index": _slice_by_index,
    "slice_by_size": _slice_by_size,
    "gather": lambda step: algebra.take(step[0], step[1], setting(step, "axis", 0), setting(step, "batch_dims", 0)),
    "gather_nd": lambda step: algebra.take_nd(step[0], _argument(step, "indices"), setting(step, "batch_dims", 0)),
    "gather_along_axis": lambda step: Fact(_argument(step, "indices").shape),
    "fill": lambda step: algebra.expand(_argument(step, "value"), _partial(step, "shape")),
    **each("bernoulli normal uniform", lambda step: Fact(_partial(step, "shape")), "random_"),
    "random_categorical": _sizes_of("size"),
    "range_1d": lambda step: algebra.arange(*(_partial(step, name)[0] for name in ("start", "end", "step"))),
    "one_hot": lambda step: algebra.one_hot(
        _argument(step, "indices"), setting(step, "axis", -1), _partial(step, "one_hot_vector_size")[0]
    ),
    "topk": lambda step: (
        [Fact(algebra.replaced(step.dims(0), setting(step, "axis", -1), _partial(step, "k", (1,))[0]))] * 2
    ),
    "non_zero": lambda step: Fact((None, step[0].rank)),
    "sliding_windows": lambda step: products.windows(
        step[0], setting(step, "axis"), setting(step, "size"), setting(step, "stride", 1)
    ),
    "depth_to_space": _blocks("block_size", False),
    "space_to_depth": _blocks("block_size", True),
    "pixel_shuffle": _blocks("upscale_factor", False),
    "pixel_unshuffle": _blocks("downscale_factor", True),
    **each("upsample_bilinear upsample_nearest_neighbor", _upsample),
    **each("resize_bilinear resize_nearest_neighbor", _sizes_of("target_size_height", "target_size_width")),
    "affine": _sizes_of("output_height", "output_width"),
    "resize": lambda step: products.ending(step, *_partial(step, "shape")[-setting(step, "resized_dims") :]),
    "resample": lambda step: products.ending(step, *dims(_argument(step, "coordinates"), 4)[1:3]),
    "crop": _crop,
}
