"""The shapes of matrix products and of sliding windows."""

import math
from collections import Counter
from collections.abc import Sequence

from modelgate.analysis.shapes.algebra import axis_of, broadcast, replaced, same_size
from modelgate.core.facts import (
    Dims,
    Fact,
    MisfitError,
    OperandError,
    Size,
    Step,
    at_least,
    dims,
    known_elements,
    paired,
    whole,
)

Padding = str | tuple[int, int]


def matmul(left: Dims, right: Dims, flip_left: bool = False, flip_right: bool = False) -> Dims:
    """Returns the shape of a matrix product as NumPy has it: a vector loses its axis, and leading axes broadcast."""
    left, right = at_least(left, 1), at_least(right, 1)
    *rows, depth = left[-2:][::-1] if flip_left else left[-2:]
    other, *columns = right[-2:][::-1] if flip_right else right[-2:]
    same_size(depth, other)
    return (*broadcast(left[:-2], right[:-2]), *rows, *columns)


def einsum_terms(equation: str, shapes: Sequence[Dims]) -> tuple[list[list[str]], list[str], dict[str, Size]]:
    """Returns the labels of each operand and of the result, with ellipses expanded, and each label's size."""
    operands, arrow, result = equation.replace(" ", "").partition("->")

    def expanded(term: str, hidden: int) -> list[str]:
        before, dots, after = term.partition("...")
        return [*before, *(f".{at}" for at in range(hidden if dots else 0, 0, -1)), *after]

    written = operands.split(",")
    terms = [expanded(term, len(shape) - len(term) + 3) for term, shape in paired(written, shapes)]
    sizes: dict[str, Size] = {}
    for term, shape in paired(terms, shapes):
        for label, size in paired(term, shape):
            (sizes[label],) = broadcast((sizes.get(label, 1),), (size,))
    if not arrow:
        result = "..." + "".join(
            sorted(label for label, uses in Counter(operands).items() if uses == 1 and label != ",")
        )
    return terms, expanded(result, sum(label.startswith(".") for label in sizes)), sizes


def einsum(step: Step) -> Fact:
    equation = step.typed("equation", str)
    terms = equation.replace(" ", "").partition("->")[0].split(",")
    shapes = [step.dims(at, None if "." in term else len(term)) for at, term in enumerate(terms)]
    _, result, sizes = einsum_terms(equation, shapes)
    return Fact(tuple(sizes.get(label) for label in result))


def window(
    size: Size, kernel: Size, stride: int, dilation: int, padding: Padding, ceil: bool = False, lenient: bool = False
) -> Size:
    """Returns how many positions a window takes along one axis. `padding` is SAME, VALID, or the amount at each end."""
    whole((size, kernel, stride, dilation))
    if (stride or 0) < 1 or (dilation or 0) < 1:
        raise OperandError("a stride or a dilation is not positive")
    if size is not None and padding == "SAME":
        return -(-size // stride)
    if size is None or kernel is None:
        return None
    before, after = (0, 0) if padding == "VALID" else _margins(padding)
    span = (kernel - 1) * dilation + 1
    room = size + before + after - span
    # ONNX Runtime's pooling rounds toward zero, so a window that overhangs a little still has a place.
    room = 0 if lenient and -stride < room < 0 else room
    places = (-(-room // stride) if ceil else room // stride) + 1
    if places < 1 and size:
        raise MisfitError(f"its window of {span} does not fit in a size of {size + before + after}")
    # A last window may not start in the padding.
    return max(places - (ceil and (places - 1) * stride >= size + before), 0)


def _margins(padding: Padding) -> tuple[int, ...]:
    if isinstance(padding, str) or len(whole(padding)) != 2 or None in padding:
        raise OperandError("its padding is not one that the format has")
    return padding


def check_channels(channels: Size, per_group: Size, groups: int | None = None) -> None:
    if (
        channels is not None
        and per_group
        and (channels % per_group if groups is None else channels - per_group * groups)
    ):
        raise MisfitError(f"its input has {channels} channels, but its kernel takes {per_group * (groups or 1)}")


def slide(
    sizes: Dims,
    kernel: Dims,
    strides: Sequence[int],
    dilations: Sequence[int],
    paddings: Sequence[Padding],
    ceil: bool = False,
) -> Dims:
    axes = paired(sizes, kernel, strides, dilations, paddings)
    return tuple(window(size, span, stride, dilation, padding, ceil) for size, span, stride, dilation, padding in axes)


def unslide(
    sizes: Dims, kernel: Dims, strides: Sequence[int], dilations: Sequence[int], paddings: Sequence[Padding]
) -> Dims:
    """Returns the sizes that a transposed convolution gives."""
    found: list[Size] = []
    for size, span, stride, dilation, padding in paired(sizes, kernel, strides, dilations, paddings):
        if size is None or span is None:
            found.append(None)
        elif padding == "SAME":
            found.append(size * stride)
        else:
            found.append(stride * (size - 1) + (span - 1) * dilation + 1 - sum(() if padding == "VALID" else padding))
    return tuple(found)


def attention_macs(query: Fact, output: Fact, keys: Size) -> int:
    """Returns attention's MACs: queries times keys, and scores times values, over all positions, masked or not."""
    return (known_elements(query) + known_elements(output)) * known_elements(Fact((keys,)))


def windows(fact: Fact, axis: int, size: int, stride: int) -> Fact:
    """Returns a tensor with one axis split in two: the positions of a sliding window, and its elements."""
    shape = dims(fact)
    return Fact(replaced(shape, axis, window(shape[axis_of(axis, len(shape))], size, stride, 1, "VALID"), size))


def pooled(kernel: Sequence[int]) -> int:
    """Returns the elements of a pooling window that count. tfprof has no formula for three dimensions."""
    return math.prod(kernel) if len(kernel) <= 2 else 0


def ending(step: Step, *sizes: Size) -> Fact:
    """Returns the first input's shape, with its last sizes replaced by the given ones."""
    return Fact((*step.at_least(0, len(sizes))[: -len(sizes) or None], *sizes))
