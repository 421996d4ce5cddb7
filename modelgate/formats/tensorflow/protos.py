"""This module converts TensorFlow's dtypes, shapes, tensors and attributes to plain Python values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from modelgate.core import dtypes
from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.model import Shape, TensorAttribute, Values
from modelgate.core.tables import renamed
from modelgate.formats.common.parsing import bytes_in_memory, checked_shape, text

if TYPE_CHECKING:
    from modelgate.formats.common.protobuf.weightless import Weightless

_NAMES = (
    "float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 bfloat16 qint16 quint16 "
    "uint16 complex128 float16 resource variant uint32 uint64 float8_e5m2 float8_e4m3fn float8_e4m3fnuz "
    "float8_e4m3b11fnuz float8_e5m2fnuz int4 uint4 int2 uint2 float4_e2m1fn"
)
_DTYPES = dict(enumerate(_NAMES.split(), start=1))
_REFERENCE = 100
_TYPED_FIELDS = renamed(
    "float32=float_val float64=double_val complex64=scomplex_val complex128=dcomplex_val int64=int64_val "
    "uint32=uint32_val uint64=uint64_val bool=bool_val float16=half_val bfloat16=half_val"
)


def dtype(code: int) -> str | None:
    return _DTYPES.get(code - _REFERENCE if code > _REFERENCE else code)


def stored_dtype(path: str, name: str, code: int) -> str:
    found = dtype(code)
    if found is None:
        raise ReadError(path, f"the tensor {name} has the unknown type {code}", UPGRADE)
    return found


def shape(proto: Any) -> Shape:
    return None if proto.unknown_rank else tuple(dim.size if dim.size >= 0 else None for dim in proto.dim)


def tensor(weightless: Weightless, proto: Any, name: str) -> TensorAttribute:
    path = weightless.file.path
    kind = stored_dtype(path, name, proto.dtype)
    sizes = checked_shape(path, name, [dim.size for dim in proto.tensor_shape.dim])
    if kind in dtypes.NOT_NUMERIC:
        return TensorAttribute(kind, sizes, None)
    item_size = dtypes.byte_size(kind, 1)
    needed = math.prod(sizes) * item_size
    payload = weightless.payload(proto, "tensor_content", 1)
    if payload and payload.size != needed:
        cause = f"the constant {name} ({kind} {list(sizes)}) needs {needed:,} bytes, but has {payload.size:,}"
        raise ReadError(path, f"damaged: {cause}")
    field = _TYPED_FIELDS.get(kind, "float8_val" if dtypes.is_float(kind) else "int_val")
    payload = payload or weightless.payload(proto, field, item_size)
    read = payload.read if payload else bytes_in_memory(bytes)
    return TensorAttribute(kind, sizes, Values(read, "last" if payload else "zeros", unpacked=dtypes.BITS[kind] < 8))


_DECODERS: dict[str, Callable[[Any], Any]] = {"s": text, "type": dtype, "shape": shape, "func": lambda item: item.name}


def attribute(weightless: Weightless | None, value: Any, name: str) -> Any:
    def plain(field: str, item: Any) -> Any:
        if field == "tensor":
            return weightless and tensor(weightless, item, name)
        return _DECODERS[field](item) if field in _DECODERS else item

    field = value.WhichOneof("value")
    if field == "list":
        return tuple(plain(field.name, item) for field, items in value.list.ListFields() for item in items)
    return plain(field, getattr(value, field)) if field else None


def function_names(node: Any) -> Iterator[str]:
    for _, value in sorted(node.attr.items()):
        field = value.WhichOneof("value")
        if field == "func":
            yield value.func.name
        elif field == "list":
            yield from (function.name for function in value.list.func)
