"""Works a flow out on a small grid of numbers, which stands in for each tensor.

Both versions get the same numbers for each input, and for the result of each pair of layers. So what lies between two
layers gives equal grids exactly if it is the same function, however a converter has fused or decomposed it. A column is
a channel, and a row is a position. Operators that mix positions get a stand-in that obeys the same algebra.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from modelgate.analysis.function.version import LANES, Version
from modelgate.analysis.weights.values import Array
from modelgate.core.flow import INDICES, LAYERS, PASSING, Node

_ROWS = 12
# The size of the numbers in each row: around an activation's bends after a layer, and up to a pixel's at an input.
_LAYER_SIZES = np.array([0.3, 1, 2, 8, 0.5, 4, 1.5, 9, 0.7, 3, 6, 1])[:, None]
_INPUT_SIZES = np.array([1, 250, 2, 100, 0.5, 30, 200, 9, 1, 150, 4, 60])[:, None]
_PLACES = np.arange(1, _ROWS * LANES + 1).reshape(_ROWS, LANES)
# Masks and bounds from here on mean "infinite", which each precision spells in its own way.
HUGE = 1e4
_MOST_MARKS = 2000

# What a value has passed through. The higher bits each stand for one kind of operator that is not worked out.
UNKNOWN, QUANTIZED, NOT_NEGATIVE, ODD_BOUND, UNSIZED = (1 << bit for bit in range(5))
_FLAGS = 5


class Mode(NamedTuple):
    """What to leave out, because a converter may have moved it to where the flow does not show it."""

    # Learned vectors: biases, and the scales of normalizations.
    without_vectors: bool = False
    # Bounds, which a quantized range can stand for.
    without_bounds: bool = False
    # The number of elements that are summed.
    without_sizes: bool = False


class Seed(NamedTuple):
    """The numbers that stand for an input or for a layer's result: which ones, and times what."""

    number: int
    # With and without the learned vectors.
    gain: Array | float = 1.0
    plain_gain: float = 1.0


class Value(NamedTuple):
    # None for what is left out, such as a mask: arithmetic with it changes nothing.
    grid: Array | None
    marks: int = 0
    # A bit for each of the model's inputs that it depends on without a layer in between.
    inputs: int = 0

    @property
    def operators(self) -> int:
        """The kinds of operator on its way that were not worked out. Only values that agree in these compare."""
        return self.marks >> _FLAGS


def seeded(number: int, sizes: Array = _LAYER_SIZES) -> Array:
    """Returns a grid of numbers that look random, and are always the same for one seed."""
    grid: Array = (np.sin(_PLACES * 12.9898 + number * 78.233) * 43758.5453 % 2 - 1) * sizes
    return grid


def channels(grid: Array, size: int, indices: Sequence[float]) -> Array:
    """Takes some of a few channels, which repeat along the columns."""
    columns = [(lane // len(indices) * size + int(indices[lane % len(indices)])) % LANES for lane in range(LANES)]
    return full(grid)[:, columns]


def full(grid: Array) -> Array:
    return np.broadcast_to(grid, (_ROWS, LANES))


def _sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


def _mean(x: Array) -> Array:
    return np.asarray(full(x).mean(0, keepdims=True))


def _log_softmax(x: Array, size: int) -> Array:
    shifted = x - full(x).max(0)
    return np.asarray(shifted - np.log(_mean(np.exp(shifted)) * size))


def _pooled(x: Array, combine: Callable[..., Array]) -> Array:
    return np.repeat(combine(full(x).reshape(-1, 2, LANES), axis=1), 2, 0)


def _power(x: Array, exponent: Array) -> Array:
    return np.power(x if np.all(exponent % 1 == 0) else np.abs(x), exponent)


_erf = np.vectorize(math.erf, otypes=[float])
# A root or a logarithm takes the magnitude, since the real operand may never be negative while the stand-in is.
_ELEMENTWISE: Mapping[str, Callable[[Array], Array]] = {
    "neg": np.negative,
    "abs": np.abs,
    "square": np.square,
    "reciprocal": np.reciprocal,
    "sqrt": lambda x: np.sqrt(np.abs(x)),
    "log": lambda x: np.log(np.abs(x)),
    "exp": np.exp,
    "erf": _erf,
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
}
_UNARY: Mapping[str, Callable[[Array], Array]] = {
    **_ELEMENTWISE,
    "mean": _mean,
    "largest": lambda x: full(x).max(0, keepdims=True),
    "max_pool": lambda x: _pooled(x, np.max),
    "average_pool": lambda x: _pooled(x, np.mean),
}
# These take the number of elements that they sum, too.
_SUMMING: Mapping[str, Callable[[Array, int], Array]] = {
    "sum": lambda x, size: _mean(x) * size,
    "softmax": lambda x, size: np.exp(_log_softmax(x, size)),
    "log_softmax": _log_softmax,
    "unit_length": lambda x, size: x / np.sqrt(_mean(x * x) * size + 1e-24),
}
_BINARY: Mapping[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "product": np.multiply,
    "div": np.divide,
    "pow": _power,
    "max": np.maximum,
    "min": np.minimum,
    "threshold": lambda x, least: np.where(x > least, x, 0),
    "leaky": lambda x, slope: np.where(x < 0, slope * x, x),
    "elu": lambda x, alpha: np.where(x < 0, alpha * np.expm1(np.minimum(x, 0)), x),
}
_LEAVES = frozenset({"constant", "table", "dynamic_scale", "carried", "input", "layer", "block"})


def mark_of(node: Node) -> Hashable | None:
    """Returns what kind of operator a node is, if it is one that the stand-in does not work out."""
    kind = node.kind
    if kind in _UNARY or kind in _SUMMING or kind in _BINARY or kind in _LEAVES or kind in PASSING:
        return None
    if kind in ("standardize", "rms", "hard_swish", "channels") or node.stage <= INDICES:
        return None
    if kind == "part":
        return kind, round(node.numbers[1], 4)
    return (kind, len(node.inputs)) if kind in ("concat", "pad", "resize") else (kind, node.op)


class Probe:
    """Works out the nodes of one version in one mode, each when it is first asked for."""

    def __init__(self, version: Version, seeds: Mapping[int, Seed], mode: Mode, marks: dict[Hashable, int]) -> None:
        """`seeds` are by node; an input or a layer without one is unknown. Both versions must share `marks`."""
        self._version, self._nodes, self._seeds, self._mode, self._marks = version, version.nodes, seeds, mode, marks
        self.values: dict[int, Value] = {}

    def __getitem__(self, at: int) -> Value:
        values, pending = self.values, [at]
        with np.errstate(all="ignore"):
            while pending:
                if pending[-1] in values:
                    pending.pop()
                    continue
                node = self._nodes[pending[-1]]
                if node.kind in _LEAVES:
                    values[pending[-1]] = self._leaf(pending[-1], node)
                elif missing := [source for source in node.inputs if source not in values]:
                    pending += missing
                else:
                    values[pending[-1]] = self._computed(node, [values[source] for source in node.inputs])
        return values[at]

    def _mark(self, name: Hashable) -> int:
        if name not in self._marks and len(self._marks) >= _MOST_MARKS:
            return UNKNOWN
        return self._marks.setdefault(name, 1 << _FLAGS + len(self._marks))

    def _leaf(self, at: int, node: Node) -> Value:
        if node.kind == "constant":
            numbers = self._version.numbers(at)
            if not numbers:
                return Value(None, UNKNOWN)
            lanes = numbers[:1] if len(set(numbers)) == 1 else (numbers * LANES)[:LANES]
            return Value(np.clip(np.array([lanes]), -HUGE, HUGE))
        if node.kind == "carried":
            return Value(seeded(-1), self._mark("loop"))
        if node.kind in ("table", "dynamic_scale"):
            return Value(None)
        if (seed := self._seeds.get(at)) is None:
            return Value(None, UNKNOWN * (node.stage > INDICES))
        if node.kind == "input":
            grid = seeded(-2 - seed.number, _INPUT_SIZES) if node.stage > INDICES else None
            return Value(grid, inputs=1 << min(seed.number, 63))
        return Value(seeded(seed.number) * (seed.plain_gain if self._mode.without_vectors else seed.gain))

    def _computed(self, node: Node, operands: list[Value]) -> Value:
        marks = inputs = 0
        for operand in operands:
            marks, inputs = marks | operand.marks, inputs | operand.inputs
        if (mark := mark_of(node)) is not None:
            marks |= self._mark(mark)
        grids = [operand.grid for operand in operands]
        if node.kind in _BINARY and len(grids) == 2:
            grid, more = self._binary(node, grids)
            return Value(grid, marks | more, inputs)
        if node.stage <= INDICES:
            # Of constants only the arithmetic is followed, since a reduction or a slice may take any of their values.
            first = grids[0] if node.kind in _ELEMENTWISE else None
            return Value(None if first is None else _ELEMENTWISE[node.kind](first), marks, inputs)
        data = zip(grids, node.inputs, strict=True)
        given = [grid for grid, source in data if grid is not None and self._nodes[source].stage > INDICES]
        if not given:
            return Value(None, marks, inputs)
        if node.kind == "quantize":
            is_rectified = not node.numbers or node.numbers[0] > -0.02 * node.numbers[1]
            marks |= QUANTIZED | NOT_NEGATIVE * is_rectified
        elif node.kind in _SUMMING and not node.size:
            marks |= UNSIZED
        return Value(self._applied(node, given), marks, inputs)

    def _binary(self, node: Node, grids: list[Array | None]) -> tuple[Array | None, int]:
        """Returns the result of arithmetic, and the marks that it adds."""
        kind, (left, right) = node.kind, grids
        stages = [self._nodes[source].stage for source in node.inputs]
        if node.stage <= INDICES or min(stages) > INDICES:
            return None if left is None or right is None else _BINARY[kind](left, right), 0
        data, constant = (left, right) if stages[0] > INDICES else (right, left)
        if data is None:
            return None, 0
        marks = 0
        if constant is None:
            # The other version may know it for a number.
            marks = 0 if kind in ("add", "sub") else self._mark(("unknown operand", kind in ("mul", "div") or kind))
        elif kind in ("max", "min"):
            marks = ODD_BOUND * bool(kind == "min" or constant.any())
            if self._mode.without_bounds or np.abs(constant).min() >= HUGE:
                constant = None
        elif self._mode.without_vectors and constant.size > 1 and node.stage == LAYERS and kind != "leaky":
            constant = None
        if constant is not None:
            return _BINARY[kind](*((data, constant) if stages[0] > INDICES else (constant, data))), marks
        is_inverted = stages[0] <= INDICES and kind in ("sub", "div")
        return (-data if kind == "sub" else 1 / data) if is_inverted else data, marks

    def _applied(self, node: Node, grids: list[Array]) -> Array:
        kind, x = node.kind, grids[0]
        if kind in _UNARY:
            return _UNARY[kind](x)
        if kind in _SUMMING:
            return _SUMMING[kind](x, 1 if self._mode.without_sizes else node.size or 1)
        if kind in ("standardize", "rms"):
            x = x - _mean(x) if kind == "standardize" else x
            return np.asarray(x / np.sqrt(_mean(x * x) + (sum(node.numbers) or 1e-12)))
        if kind == "hard_swish":
            return np.asarray(x * (x + 3 if self._mode.without_bounds else np.clip(x + 3, 0, 6)) / 6)
        if kind == "channels":
            return channels(x, node.size, node.numbers)
        if kind == "part":
            return np.roll(full(x), 2 * math.ceil(node.numbers[0] * _ROWS / 2 - 1e-6), 0)
        if kind == "concat" and len(grids) <= LANES:
            return np.stack([full(grids[lane % len(grids)])[:, lane] for lane in range(LANES)], 1)
        mixed: Array = x if len(grids) == 1 else sum(grids[1:], x) / len(grids)
        # An operator's further outputs differ from its first.
        return np.roll(full(mixed), 2 * node.size, 0) if kind == "other" and node.size else mixed


def is_close(old: Array, new: Array, tolerance: float) -> bool:
    """Says whether two grids agree in every row, to a share of that row's size."""
    with np.errstate(all="ignore"):
        sizes = np.sqrt(np.square(full(old)).sum(1)) + np.sqrt(np.square(full(new)).sum(1))
        errors = np.sqrt(np.square(full(old - new)).sum(1))
        return bool((errors <= tolerance * (sizes + 0.05 * sizes.mean()) / 2 + 1e-9).all())


def is_blank(grid: Array) -> bool:
    """Says whether a grid is all zero, as the mean of a standardized one is. Agreement in it proves nothing."""
    return bool(np.abs(grid).max() < 1e-7)
