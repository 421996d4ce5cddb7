"""Checks and conversions that readers share."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeGuard, TypeVar

from modelgate.core import display, dtypes, limits
from modelgate.core.errors import LineEndingsError, ReadError
from modelgate.core.model import Graph, Signature, TensorKey, Values, Weight
from modelgate.sources import line_endings
from modelgate.sources.files import File

T = TypeVar("T")


def checked_shape(path: str, name: str, sizes: Iterable[int]) -> tuple[int, ...]:
    """Returns the shape of a stored tensor, if it is a possible one."""
    shape = tuple(sizes)
    if len(shape) > limits.RANK or (shape and min(shape) < 0) or math.prod(shape) >= 2**63:
        limits.require_within(path, f"dimensions for {name}", len(shape), limits.RANK)
        raise ReadError(path, f"damaged: the stored tensor {name} has the impossible shape {list(shape)}")
    return shape


def bytes_in_file(file: File, offset: int, length: int, name: str) -> Callable[[int], Iterator[bytes]]:
    """Returns a function that reads a range of a file in chunks. Raises ReadError now if the file is too short."""
    file.require(offset, length, f"the weight {name}")
    return _Range(file, offset, length)


class _Range:
    # A `partial` would take five times the memory, for each of a model's weights.
    __slots__ = ("_file", "_length", "_offset")

    def __init__(self, file: File, offset: int, length: int) -> None:
        self._file, self._offset, self._length = file, offset, length

    @property
    def is_thread_safe(self) -> bool:
        return self._file.is_thread_safe

    def __call__(self, chunk_size: int) -> Iterator[bytes]:
        return self._file.chunks(self._offset, self._length, chunk_size)


def require_unshifted(file: File, end: int) -> None:
    """Raises LineEndingsError if a file is longer than its content because carriage returns were added to it."""
    if file.size > end and line_endings.were_added(file, file.size - end):
        raise LineEndingsError(file.path)


def bytes_in_memory(load: Callable[[], bytes]) -> Callable[[int], Iterator[bytes]]:
    return lambda chunk_size: in_pieces(load(), chunk_size)


def in_pieces(content: bytes, chunk_size: int) -> Iterator[bytes]:
    if 0 < len(content) <= chunk_size:
        return iter((content,))
    return (content[start : start + chunk_size] for start in range(0, len(content), chunk_size))


def text(content: bytes) -> str:
    return content.decode("utf-8", "replace")


def json_object(path: str, what: str, content: bytes | str) -> dict[str, Any]:
    from modelgate.core import bounded_json

    try:
        parsed = bounded_json.loads(content, limits.JSON_CONTAINERS, limits.JSON_VALUES)
    except bounded_json.TooLargeError as error:
        raise ReadError(path, f"damaged, or over modelgate's limit: in {what}, {error}") from error
    except ValueError as error:
        raise ReadError(path, f"damaged: {what} is not valid JSON ({error})") from error
    if not isinstance(parsed, dict):
        raise ReadError(path, f"damaged: {what} is not a JSON object")
    return parsed


def is_sizes(value: object) -> TypeGuard[Sequence[int]]:
    """Says whether a value from a file is a list of whole numbers that can be a shape."""
    if not isinstance(value, list | tuple) or len(value) > limits.RANK:
        return False
    return all(type(size) is int and 0 <= size < 2**63 for size in value)


def unique_name(name: str, taken: Container[str]) -> str:
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name}#{count}"
    return candidate


def choose_signature(path: str, signatures: Sequence[Signature], key: str) -> Signature:
    for signature in signatures:
        if signature.key == key:
            return signature
    keys = ", ".join(signature.key for signature in signatures)
    remedy = f"Choose one of: {keys}." if keys else "It has no signatures, so leave that setting out."
    raise ReadError(path, f"it has no signature {key}", remedy)


def constant(path: str, name: str, dtype: str, sizes: Iterable[int], values: Values | None, **more: Any) -> Weight:
    shape = checked_shape(path, name, sizes)
    params = math.prod(shape)
    return Weight(name, "constant", dtype, shape, params, dtypes.byte_size(dtype, params), values, **more)


def constant_in(file: File, offset: int, room: int, name: str, dtype: str, sizes: Iterable[int]) -> Weight:
    """Returns a weight that lies at an offset, and may take at most `room` bytes."""
    weight = constant(file.path, name, dtype, sizes, None)
    if weight.bytes > room:
        cause = f"{name} ({display.tensor(dtype, weight.shape)}) needs {weight.bytes:,} bytes, but has {room:,}"
        raise ReadError(file.path, f"truncated or damaged: {cause}")
    return replace(weight, values=Values(bytes_in_file(file, offset, weight.bytes, name)))


def item(path: str, what: str, items: Sequence[T], index: int) -> T:
    if not 0 <= index < len(items):
        raise ReadError(path, f"damaged: it refers to {what} {index:,}, but has {len(items):,}")
    return items[index]


def weights_of(graphs: Iterable[Graph]) -> tuple[Weight, ...]:
    return tuple(dict.fromkeys(tensor.weight for graph in graphs for tensor in graph.tensors.values() if tensor.weight))


def free_tensors(graph: Graph) -> tuple[TensorKey, ...]:
    """Returns the tensors that a nested graph reads from the graphs around it."""
    read = dict.fromkeys((*(key for op in graph.ops for key in op.inputs + op.captures), *graph.outputs))
    own = {
        *graph.inputs,
        *graph.producers,
        *(key for key, tensor in graph.tensors.items() if tensor.weight or tensor.is_state),
    }
    return tuple(key for key in read if key is not None and key not in own)


def require_connected(path: str, graph: Graph) -> None:
    if free := free_tensors(graph):
        raise ReadError(
            path, f"dangling input: {graph.name} reads {graph.tensor(free[0]).name}, which nothing produces"
        )
