"""The values of the small tensors that shapes are computed from."""

import itertools
import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from modelgate.core import dtypes
from modelgate.core.facts import Dims, Elements, Fact, OperandError, count, paired
from modelgate.core.model import Tensor, TensorAttribute, Values

MOST_ELEMENTS = 1024
# Floats matter only as scales and bounds, which are short, and no matrices.
MOST_FLOATS = 16
_CODES = {
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "bool": "?",
    "float16": "e",
    "float32": "f",
    "float64": "d",
}
_LARGEST = 2**63


def is_small(shape: Dims | None) -> bool:
    elements = count(shape)
    return elements is not None and 0 < elements <= MOST_ELEMENTS


def weight(tensor: Tensor) -> Fact:
    """Returns a weight's shape, dtype and, if it is small, values, for shape inference.

    The tensor's dtype and shape are used, and not the weight's, because an int 0 and a float 0 may share one buffer.
    """
    assert tensor.weight is not None
    shape: Any = tensor.shape if tensor.stored_shape is None else tensor.stored_shape
    dtype = tensor.dtype or tensor.weight.dtype
    return Fact(shape, _decode(dtype, shape, tensor.weight.values), dtype, None, True)


def constant(stored: TensorAttribute) -> Fact:
    return Fact(stored.shape, _decode(*stored), stored.dtype, is_weight=True)


def _decode(dtype: str, shape: tuple[int, ...], values: Values | None) -> Elements | None:
    code, elements = _CODES.get(dtype), math.prod(shape)
    if not code or values is None or not values.in_order:
        return None
    if elements > (min(MOST_FLOATS, max(shape, default=1)) if code in "efd" else MOST_ELEMENTS):
        return None
    data = next(filter(None, values.read(8 * MOST_ELEMENTS * 16)), b"")
    present = min(len(data) // struct.calcsize(code), elements)
    found = struct.unpack_from(f"{'>' if values.big_endian else '<'}{present}{code}", data)
    return found + (found[-1] if found and values.rest == "last" else 0,) * (elements - present)


def pick(fact: Fact, indices: Sequence[Sequence[int]], order: Sequence[int] | None = None) -> Elements | None:
    """Gathers a small tensor's known values at every combination of the given indices, as `numpy.ix_` would.

    The axes vary in the given `order`.
    """
    if fact.value is None or not 0 < math.prod(map(len, indices)) <= MOST_ELEMENTS:
        return None
    shape: Any = fact.shape
    offsets = [[index * math.prod(shape[axis + 1 :]) for index in indices[axis]] for axis in range(len(shape))]
    ordered = offsets if order is None else [offsets[axis] for axis in order]
    return tuple(fact.value[sum(place)] for place in itertools.product(*ordered))


def spread(fact: Fact, shape: Any) -> Elements | None:
    """Returns a tensor's elements broadcast, or tiled, to a shape."""
    if (
        fact.value is None
        or fact.shape is None
        or not is_small(shape)
        or len(fact.shape) > len(shape)
        or 0 in fact.shape
    ):
        return None
    if fact.shape == shape:
        return fact.value
    own: Any = (1,) * (len(shape) - len(fact.shape)) + fact.shape
    indices = [[index % size for index in range(full)] for size, full in zip(own, shape, strict=True)]
    return pick(Fact(own, fact.value), indices)


def apply(function: Callable[..., Any], facts: Sequence[Fact], shape: Dims | None) -> Elements | None:
    if any(fact.value is None for fact in facts) or not is_small(shape):
        return None
    columns: list[Any] = [spread(fact, shape) for fact in facts]
    return tuple(_guarded(function, row) for row in zip(*columns, strict=True))


def _guarded(function: Callable[..., Any], row: Sequence[Any]) -> Any:
    if None in row and function is not choose:
        return None
    try:
        result = function(*row)
    except (ArithmeticError, ValueError):
        return None
    except TypeError:
        raise OperandError("it has the wrong number of inputs") from None
    return result if result is not None and abs(result) <= _LARGEST else None


def as_dtype(value: Elements, dtype: str | None) -> Elements | None:
    """Returns elements converted to a dtype and rounded as the runtime would, since a size may come from a float32."""
    if dtype == "bool":
        return tuple(None if item is None else bool(item) for item in value)
    if dtype in ("int16", "uint16", "int32", "uint32", "int64"):
        span = 2 ** dtypes.BITS[dtype]
        low, high = (0, span) if dtype.startswith("u") else (-span // 2, span // 2)
        return tuple(int(item) if item is not None and low <= item < high else None for item in value)
    if dtype not in _CODES:
        return None
    layout = struct.Struct(_CODES[dtype])
    largest = 65504 if dtype == "float16" else _LARGEST
    return tuple(
        layout.unpack(layout.pack(item))[0] if item is not None and abs(item) <= largest else None for item in value
    )


def rounded(number: float, dtype: str | None) -> Any:
    """Returns a float as its dtype holds it. One that is too large for the dtype stays as it is."""
    (found,) = as_dtype((number,), dtype) or (None,)
    return number if found is None else found


def choose(condition: Any, chosen: Any, other: Any) -> Any:
    return None if condition is None else chosen if condition else other


def divide(left: Any, right: Any) -> Any:
    """Returns a quotient. That of two integers is rounded toward zero."""
    if isinstance(left, float) or isinstance(right, float):
        return left / right
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


# Each dialect maps its own operators to these names.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "AddV2": operator.add,
    "AddN": lambda *items: sum(items),
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": divide,
    "RealDiv": divide,
    "TruncateDiv": lambda left, right: int(divide(left, right)),
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
    "Mod": lambda left, right: left - right * int(divide(left, right)),
    "Pow": math.pow,
    "Maximum": lambda *items: max(items),
    "Minimum": lambda *items: min(items),
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "LogicalAnd": lambda left, right: left and right,
    "LogicalOr": lambda left, right: left or right,
    "LogicalNot": operator.not_,
    "SelectV2": choose,
    "Neg": operator.neg,
    "Abs": abs,
    "Floor": math.floor,
    "Ceil": math.ceil,
    "Round": round,
    "Sqrt": math.sqrt,
    "Exp": math.exp,
    "Log": math.log,
    "Sign": lambda item: (item > 0) - (item < 0),
    "Square": lambda item: item * item,
    "Reciprocal": lambda item: 1 / item,
    "Relu": lambda item: max(item, 0),
}
REDUCERS: dict[str, Callable[..., Any]] = {
    "Prod": lambda *items: math.prod(items),
    "Sum": FUNCTIONS["AddN"],
    "Max": FUNCTIONS["Maximum"],
    "Min": FUNCTIONS["Minimum"],
    "All": lambda *items: all(items),
    "Any": lambda *items: any(items),
}


def segments(name: str, fact: Fact, ids: Elements | None, length: int | None) -> Elements | None:
    """Computes a segment sum or product of a small tensor's known values, which TFLite uses on an einsum's sizes."""
    if name not in ("Sum", "Prod") or fact.rank != 1 or not fact.value or ids is None or not is_small((length,)):
        return None
    groups: dict[int, list[Any]] = {}
    for group, item in paired(ids, fact.value):
        groups.setdefault(group, []).append(item)
    return tuple(_guarded(REDUCERS[name], groups.get(group, ())) for group in range(length or 0))


def reduce(name: str, fact: Fact, axes: set[int]) -> Elements | None:
    shape: Any = fact.shape
    if name in ("Sum", "Prod") and shape == (0,) and axes:
        # The leading sizes of a matrix are none, and their product is 1.
        return (REDUCERS[name](),)
    if name not in REDUCERS or not fact.value:
        return None
    order = sorted(range(len(shape)), key=lambda axis: axis in axes)
    flat = pick(fact, [range(size) for size in shape], order) or ()
    run = math.prod(shape[axis] for axis in axes)
    return tuple(_guarded(REDUCERS[name], flat[at : at + run]) for at in range(0, len(flat), run))
