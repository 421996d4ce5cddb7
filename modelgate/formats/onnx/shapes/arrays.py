"""Operators that make, reshape, join and index arrays."""

from collections.abc import Sequence
from typing import Any

from modelgate.analysis.shapes import algebra, folding
from modelgate.core.facts import Fact, Rule, Step, UnknownError, paired
from modelgate.core.model import TensorAttribute
from modelgate.core.tables import each
from modelgate.formats.onnx.shapes.arithmetic import attribute_or_input

_FARTHEST = (2**31 - 1, 2**63 - 1)
_BARE_CONSTANTS = {"int": ("int64", int), "float": ("float32", float), "string": ("string", str)}


def _constant(step: Step) -> Fact:
    if isinstance(tensor := step.attr("value"), TensorAttribute):
        return folding.constant(tensor)
    for kind, (dtype, plain) in _BARE_CONSTANTS.items():
        if (value := step.attr(f"value_{kind}")) is not None:
            return Fact((), (plain(value),), dtype, is_weight=True)
        if (values := step.attr(f"value_{kind}s")) is not None:
            kept = tuple(map(plain, values)) if len(values) <= folding.MOST_ELEMENTS else None
            return Fact((len(values),), kept, dtype, is_weight=True)
    return Fact(is_weight=True)


def _constant_of_shape(step: Step) -> Fact:
    item = folding.constant(step.typed("value", TensorAttribute)) if step.attr("value") else Fact((), (0.0,), "float32")
    if step[0].elements is None:
        return Fact(dtype=item.dtype)
    return algebra.expand(item._replace(shape=()), step.sizes(0))._replace(dtype=item.dtype)


def _shape(step: Step) -> Fact:
    shape = step[0].shape
    if shape is None:
        return Fact((None,), dtype="int64")
    return algebra.vector(shape[step.attr("start", 0) : step.attr("end")], "int64")


def _reshape(step: Step) -> Fact:
    target: Sequence[int | None]
    target, shape = step.partial(1) if step.has(1) else step.integers("shape"), step[0].shape
    if not step.attr("allowzero"):
        target = [
            (None if shape is None else step.size(0, at)) if size == 0 else size for at, size in enumerate(target)
        ]
    return algebra.reshape(step[0], target)


def _flatten(step: Step) -> Fact:
    return Fact((None, None)) if step[0].shape is None else algebra.flatten(step[0], step.attr("axis", 1))


def _slice(step: Step) -> Fact:
    starts, stops = (
        (step.partial(1), step.partial(2)) if step.has(1) else (step.integers("starts"), step.integers("ends"))
    )
    axes = attribute_or_input(step, "axes", 3) or range(len(starts))
    strides = step.partial(4) if step.has(4) else (1,) * len(starts)
    # Going backwards, the largest end means "to the front".
    ends = tuple(-_FARTHEST[1] if (by or 0) < 0 and stop in _FARTHEST else stop for stop, by in paired(stops, strides))
    return algebra.cut_axes(step[0], axes, starts, ends, strides, clamps=True)


def _split(step: Step) -> list[Fact]:
    axis, parts = step.attr("axis", 0), len(step.op.outputs)
    size, sizes = step.size(0, axis), step.partial(1, parts) if step.has(1) else step.attr("split")
    if not sizes:
        each = None if size is None else -(-size // parts)
        sizes = [each] * (parts - 1) + [algebra.plus(size, algebra.times(each, 1 - parts))]
    return algebra.split(step[0], axis, sizes)


def _pad(step: Step) -> Fact:
    rank = len(step.dims(0))
    axes = [algebra.axis_of(axis, rank) for axis in step.values(3)] if step.has(3) else list(range(rank))
    pads = step.partial(1, 2 * len(axes)) if step.has(1) else step.integers("paddings" if step.version < 2 else "pads")
    sides = (dict(paired(axes, side)) for side in (pads[: len(axes)], pads[len(axes) :]))
    return algebra.pad(step[0], *(tuple(side.get(axis, 0) for axis in range(rank)) for side in sides))


def _resize(step: Step) -> Fact:
    shape: Any = list(step.dims(0))
    axes = [algebra.axis_of(axis, len(shape)) for axis in step.attr("axes", ())] or range(len(shape))
    if step.has(3) and step[3].elements != 0:
        sizes: Any = step.sizes(3, len(axes))
        if (policy := step.attr("keep_aspect_ratio_policy", "stretch")) != "stretch":
            if None in sizes or None in shape:
                raise UnknownError
            ratios = [size / shape[axis] for axis, size in paired(axes, sizes)]
            sizes = [int((min if policy == "not_larger" else max)(ratios) * shape[axis] + 0.5) for axis in axes]
    else:
        index = 2 if step.op.type == "Resize" and step.version > 10 else 1
        scales = step.partial(index, len(axes)) if step.has(index) else step.attr("scales", ())
        sizes = [algebra.scaled(shape[axis], scale) for axis, scale in paired(axes, scales)]
    for axis, size in paired(axes, sizes):
        shape[axis] = size
    return Fact(tuple(shape))


def _top_k(step: Step) -> list[Fact]:
    wanted = step.scalar(1) if step.has(1) else step.attr("k")
    shape = step[0].shape and algebra.replaced(step.dims(0), step.attr("axis", -1), wanted)
    return [Fact(shape), Fact(shape, dtype="int64")]


def _non_zero(step: Step) -> Fact:
    """Infers NonZero, with its values: old PyTorch exports spell a range as the non-zero indices of a row of ones."""
    shape, values = step[0].shape, step.known(0)
    if shape is None or values is None:
        return Fact((len(shape) if shape else None, None), dtype="int64")
    places = tuple(at for at, value in enumerate(values) if value)
    return Fact((max(len(shape), 1), len(places)), places if len(shape) == 1 else None, "int64")


def _scatter(step: Step) -> Fact:
    return algebra.scatter(step[0], step.known(1) if step.attr("reduction", "none") == "none" else None, step[2])


RULES: dict[str, Rule] = {
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Identity": lambda step: step[0]._replace(is_weight=False),
    "Shape": _shape,
    "Size": lambda step: Fact((), (step[0].elements,), "int64"),
    "Range": lambda step: algebra.arange(step.scalar(0), step.scalar(1), step.scalar(2)),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": lambda step: algebra.squeeze(step[0], attribute_or_input(step, "axes", 1) or None),
    "Unsqueeze": lambda step: algebra.unsqueeze(step[0], attribute_or_input(step, "axes", 1) or ()),
    "Transpose": lambda step: algebra.transpose(step[0], step.attr("perm") or range(len(step.dims(0)))[::-1]),
    "Concat": lambda step: algebra.concat(step.given, step.attr("axis", 1)),
    "Split": _split,
    "Slice": _slice,
    "Gather": lambda step: algebra.take(step[0], step[1], step.attr("axis", 0)),
    "GatherElements": lambda step: Fact(step[1].shape),
    "GatherND": lambda step: algebra.take_nd(step[0], step[1], step.attr("batch_dims", 0)),
    **each("ScatterND ScatterElements", _scatter),
    "Expand": lambda step: algebra.expand(step[0], algebra.broadcast(step.dims(0), step.sizes(1))),
    "Tile": lambda step: algebra.tile(step[0], step.partial(1, len(step.dims(0)))),
    "Pad": _pad,
    **each("Resize Upsample", _resize),
    "SpaceToDepth": lambda step: algebra.move_blocks(step[0], step.typed("blocksize", int), 1, to_depth=True),
    "DepthToSpace": lambda step: algebra.move_blocks(step[0], step.typed("blocksize", int), 1, to_depth=False),
    "TopK": _top_k,
    "NonZero": _non_zero,
}
