"""The calls that would rebuild a tensor, read as descriptions of one."""

import math
import re
import struct
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from modelgate.core import dtypes, limits
from modelgate.core.model import Quantization
from modelgate.formats.common.parsing import is_sizes
from modelgate.formats.common.pickles.machine import Global, PickledObject
from modelgate.formats.common.pickles.source import PickleError
from modelgate.formats.pytorch import types
from modelgate.formats.pytorch.storages import Storage, StorageView, chunks_in_memory

_STRIDED = {f"torch._utils._rebuild_{name}" for name in ("tensor", "tensor_v2", "tensor_v3", "qtensor")}
_ARRAY = re.compile(r"numpy\._?core\.(multiarray\._reconstruct|numeric\._frombuffer)")
_NUMPY_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_STRUCT_CODES = {"float64": "d", "float32": "f", "int64": "q", "int32": "i"}


class TensorView(NamedTuple):
    """A tensor as a view of a storage. `first` and `strides` count elements."""

    storage: Storage
    dtype: str
    first: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    quantization: Quantization | None = None
    # For a sparse tensor, whose stored values the other fields describe, or one of packed bytes.
    whole_shape: tuple[int, ...] | None = None
    is_array: bool = False


def as_view(value: Any) -> TensorView | None:
    if isinstance(value, Storage):
        return TensorView(value, value.dtype, 0, (value.size // types.element_size(value.dtype),), (1,))
    if not isinstance(value, PickledObject):
        return None
    if value.name in _STRIDED:
        return _strided(value)
    if value.name == "torch._utils._rebuild_sparse_tensor":
        return _sparse(value)
    return _array(value) if _ARRAY.fullmatch(value.name) else None


def _strided(node: Any) -> TensorView:
    if not isinstance(node, PickledObject) or node.name not in _STRIDED or len(node.arguments) < 4:
        raise PickleError("a tensor is malformed")
    storage, first, shape, strides, *rest = node.arguments[:8]
    storage, skipped = storage if isinstance(storage, StorageView) else (storage, 0)
    placed = is_sizes((first,)) and is_sizes(shape) and is_sizes(strides) and len(shape) == len(strides)
    if not isinstance(storage, Storage) or not placed or math.prod(shape) >= 2**63:
        raise PickleError("a tensor has no valid storage, shape or strides")
    view = TensorView(storage, storage.dtype, skipped + first, tuple(shape), tuple(strides))
    if node.name.endswith("v3"):
        dtype = rest[2].name.removeprefix("torch.") if len(rest) > 2 and isinstance(rest[2], Global) else "?"
        if not types.is_known(dtype):
            raise PickleError(f"a tensor has the unknown dtype {dtype}")
        view = view._replace(dtype=dtype)
    if view.dtype in types.PACKED:
        size = dtypes.byte_size(view.dtype, math.prod(shape))
        view = view._replace(first=0, shape=(size,), strides=(1,), whole_shape=view.shape)
    return view._replace(quantization=_quantization(rest[0])) if node.name.endswith("qtensor") and rest else view


def _quantization(parameters: Any) -> Quantization:
    match parameters:
        case (_, float() as scale, int() as zero_point):
            return Quantization((scale,), (zero_point,))
        case (_, scales, zero_points, int() as axis):
            return Quantization(_numbers(scales), _numbers(zero_points), axis)
    raise PickleError("a quantized tensor has no valid scale and zero point")


def _numbers(value: Any) -> Sequence[Any]:
    if not isinstance(value, PickledObject) or value.name.endswith("qtensor"):
        raise PickleError("a quantized tensor has no valid scales")
    view = _strided(value)
    if view.dtype not in _STRUCT_CODES or len(view.shape) != 1 or view.shape[0] > limits.TENSORS:
        raise PickleError("a quantized tensor has no valid scales")
    end = (view.first + _span(view)) * types.element_size(view.dtype)
    if view.shape[0] and (end > view.storage.size or _span(view) > limits.TENSORS):
        raise PickleError("a quantized tensor's scales lie outside their storage")
    return _StoredNumbers(view)


def _span(vector: TensorView) -> int:
    return (vector.shape[0] - 1) * vector.strides[0] + 1


class _StoredNumbers(Sequence[Any]):
    """A vector that stays in the file until it is used."""

    def __init__(self, view: TensorView) -> None:
        self._view = view

    def __len__(self) -> int:
        return self._view.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return self._numbers[index]

    @cached_property
    def _numbers(self) -> tuple[Any, ...]:
        view, storage = self._view, self._view.storage
        if not len(self) or storage.chunks is None:
            return ()
        size, code = types.element_size(view.dtype), "<>"[storage.big_endian] + _STRUCT_CODES[view.dtype]
        content = b"".join(storage.chunks(storage.offset + view.first * size, _span(view) * size, 2**20))
        return tuple(struct.unpack_from(code, content, at * view.strides[0] * size)[0] for at in range(len(self)))


def _sparse(node: PickledObject) -> TensorView:
    match node.arguments:
        # Coordinates, then the compressed layouts, which have two tensors of indices.
        case (_, (_, values, PickledObject(name="torch.Size") as size, *_)) | (
            _,
            (_, _, values, PickledObject() as size, *_),
        ):
            shape = size.arguments[0] if size.arguments else None
            if is_sizes(shape) and math.prod(shape) < 2**63:
                return _strided(values)._replace(whole_shape=tuple(shape))
    raise PickleError("a sparse tensor is malformed")


def _array(node: PickledObject) -> TensorView | None:
    """Returns the view of a pickled NumPy array of numbers, or None for a scalar or any other array."""
    match node.state, node.arguments:
        case (_, shape, PickledObject() as kind, order, data), _:
            column_major = order is True
        case _, (data, PickledObject() as kind, shape, order):
            column_major = order == "F"
        case _:
            return None
    dtype = _numpy_dtype(kind)
    if dtype is None or not is_sizes(shape) or not shape:
        return None
    # Protocol 2 has no bytes: it calls _codecs.encode on text.
    data = next(iter(data.arguments), b"") if isinstance(data, PickledObject) else data
    if not isinstance(data, str | bytes | bytearray) or len(data) != dtypes.byte_size(dtype, math.prod(shape)):
        raise PickleError("a NumPy array does not have the bytes that its shape needs")
    big_endian = isinstance(kind.state, tuple) and kind.state[1:2] == (">",)
    storage = Storage(dtype, len(data), chunks_in_memory(data), big_endian=big_endian)
    strides = [math.prod(shape[:axis] if column_major else shape[axis + 1 :]) for axis in range(len(shape))]
    return TensorView(storage, dtype, 0, tuple(shape), tuple(strides), is_array=True)


def _numpy_dtype(kind: PickledObject) -> str | None:
    match kind.arguments:
        case ("b1", *_):
            return "bool"
        case (str() as code, *_) if re.fullmatch("[fiuc](1|2|4|8|16)", code):
            name = f"{_NUMPY_KINDS[code[0]]}{8 * int(code[1:])}"
            return name if name in dtypes.BITS else None
    return None
