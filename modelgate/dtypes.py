"""Element types: NumPy's names where it has one, else the ecosystem's in lower case."""

from __future__ import annotations

_NAMES_BY_BITS = {
    2: "int2 uint2",
    4: "int4 uint4 float4_e2m1fn",
    6: "float6_e2m3fn float6_e3m2fn",
    8: "bool int8 uint8 qint8 quint8 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz "
    "float8_e8m0fnu",
    16: "int16 uint16 qint16 quint16 float16 bfloat16",
    32: "int32 uint32 qint32 float32 complex32",
    64: "int64 uint64 float64 complex64",
    128: "complex128",
}
BITS = {name: bits for bits, names in _NAMES_BY_BITS.items() for name in names.split()}
NOT_NUMERIC = frozenset({"string", "resource", "variant"})


def byte_size(dtype: str, elements: int) -> int:
    """Sub-byte types are packed, and rounded up per tensor."""
    return (elements * BITS[dtype] + 7) // 8


def is_float(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith(("float", "bfloat"))


def is_integer(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith(("int", "uint", "qint", "quint"))
