"""PyTorch's element types."""

from modelgate.core import dtypes
from modelgate.core.tables import renamed

_BY_STORAGE = renamed(
    "Double=float64 Float=float32 Half=float16 BFloat16=bfloat16 Long=int64 Int=int32 Short=int16 Char=int8 "
    "Byte=uint8 Untyped=uint8 Bool=bool ComplexDouble=complex128 ComplexFloat=complex64 QInt8=qint8 QUInt8=quint8 "
    "QInt32=qint32 QUInt4x2=quint4x2 QUInt2x4=quint2x4"
)
STORAGE_DTYPES = {f"{name}Storage": dtype for name, dtype in _BY_STORAGE.items()}
# Containers of bits, which count as stored.
_OPAQUE_SIZES = {"bits16": 2} | dict.fromkeys(("bits8", "bits1x8", "bits2x4", "bits4x2", "float4_e2m1fn_x2"), 1)
# The types whose tensors have several elements to a byte.
PACKED = ("quint4x2", "quint2x4")


def is_known(dtype: str) -> bool:
    return dtype in _OPAQUE_SIZES or dtypes.BITS.get(dtype, 0) >= 8


def element_size(dtype: str) -> int:
    """Returns the bytes of one element in a storage, where a packed type counts whole bytes."""
    return _OPAQUE_SIZES.get(dtype) or dtypes.byte_size(dtype, 1)
