"""Shape rules for padding, and for moving blocks of space to the batch or the channels."""

from modelgate.analysis.shapes import algebra
from modelgate.core.facts import Elements, Fact, Rule, Step, count, paired
from modelgate.core.tables import each


def paddings(step: Step, index: int, rank: int | None = None) -> tuple[Elements, Elements]:
    """Returns the padding before each axis and the padding after it."""
    flat = step.partial(index, None if rank is None else 2 * rank)
    return flat[::2], flat[1::2]


def _pad(step: Step) -> Fact:
    return algebra.pad(step[0], *paddings(step, 1, step[0].rank))


def _unpad(step: Step) -> Fact:
    return algebra.pad(step[0], *(tuple(size and -size for size in side) for side in paddings(step, 1)))


def _block_shape(step: Step) -> tuple[Elements, int]:
    """Returns the block shape, and the index of the input that has the paddings or the crops."""
    return (step.partial(1), 2) if step.has(2) else ((step.typed("block_size", int),) * 2, 1)


def _space_to_batch(step: Step) -> Fact:
    shape, (blocks, margins) = step.at_least(0, 1), _block_shape(step)
    padded = map(algebra.plus, shape[1:], *paddings(step, margins, len(blocks)))
    spatial = map(algebra.split_evenly, padded, blocks)
    return Fact((algebra.times(shape[0], *blocks), *spatial, *shape[1 + len(blocks) :]))


def _batch_to_space(step: Step) -> Fact:
    shape, (blocks, margins) = step.at_least(0, 1), _block_shape(step)
    cropped = map(algebra.plus, *paddings(step, margins, len(blocks)))
    whole = map(algebra.times, shape[1:], blocks)
    spatial = (algebra.plus(size, crop and -crop) for size, crop in paired(whole, cropped))
    return Fact((algebra.split_evenly(shape[0], count(blocks)), *spatial, *shape[1 + len(blocks) :]))


def _blocks(to_depth: bool) -> Rule:
    def rule(step: Step) -> Fact:
        channel_axis = 1 if step.attr("data_format", "NHWC").startswith("NC") else 3
        return algebra.move_blocks(step[0], step.typed("block_size", int), channel_axis, to_depth)

    return rule


RULES: dict[str, Rule] = {
    **each("Pad PadV2 MirrorPad", _pad),
    "MirrorPadGrad": _unpad,
    **each("SpaceToBatch SpaceToBatchND", _space_to_batch),
    **each("BatchToSpace BatchToSpaceND", _batch_to_space),
    "SpaceToDepth": _blocks(to_depth=True),
    "DepthToSpace": _blocks(to_depth=False),
}
