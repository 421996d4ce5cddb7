"""Tests on a weight's stored bytes that need no decoding, and so no NumPy."""

from functools import cache
from typing import NamedTuple

from modelgate.core import dtypes
from modelgate.core.model import Weight


class Screen(NamedTuple):
    """Finds the bytes that may be part of a NaN or an infinity: those that hold a float's largest exponent."""

    # The size of an element or a block, and where in it the top byte of each float lies.
    stride: int
    offsets: tuple[int, ...]
    # The top bytes of floats that are certainly finite.
    finite: bytes

    def suspects(self, chunk: bytes) -> bool:
        return any(chunk[offset :: self.stride].translate(None, self.finite) for offset in self.offsets)


# By dtype, the bits of the top byte that are all set in every NaN and infinity.
_EXPONENT_BITS = {
    "float64": 0x7F,
    "float32": 0x7F,
    "bfloat16": 0x7F,
    "float16": 0x7C,
    "float8_e5m2": 0x7C,
    "float8_e4m3fn": 0x7F,
    "float8_e8m0fnu": 0xFF,
}
_COMPLEX_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
# Where a ggml block keeps its float16 scales, for the types that do not simply start with one.
_SCALE_OFFSETS = {
    **dict.fromkeys(("q4_1", "q5_1", "q4_k", "q5_k"), (0, 2)),
    "q2_k": (80, 82),
    "q3_k": (108,),
    "q6_k": (208,),
    "tq1_0": (52,),
    "tq2_0": (64,),
}


@cache
def screen_for(dtype: str, big_endian: bool = False) -> Screen | None:
    """Returns a quick test on raw bytes that rules out NaN and infinity, or None if the dtype can hold neither."""
    if dtype in dtypes.BLOCKS:
        return _block_screen(dtype, big_endian)
    if dtype.endswith("fnuz"):
        # The only NaN takes the place of negative zero.
        return Screen(1, (0,), bytes(byte for byte in range(256) if byte != 0x80))
    if (dtype := _COMPLEX_PARTS.get(dtype, dtype)) not in _EXPONENT_BITS:
        return None
    size = dtypes.byte_size(dtype, 1)
    return Screen(size, (0 if big_endian else size - 1,), _without_all(_EXPONENT_BITS[dtype]))


def _block_screen(dtype: str, big_endian: bool) -> Screen | None:
    """Returns the quick test for NaN and infinity of a ggml block type, in which only the scales are floats."""
    size = dtypes.BLOCKS[dtype][1]
    match dtype:
        case "nvfp4":
            return None
        case "mxfp4":
            return Screen(size, (0,), _without_all(0xFC))
        case "q8_k":
            return Screen(size, (0 if big_endian else 3,), _without_all(_EXPONENT_BITS["float32"]))
        case "iq1_m":
            # Its scale is spread over four nibbles, of which the last has the sign and the exponent's top bits.
            return Screen(size, (size - 1,), _without_all(0x70))
    offsets = tuple(start + (not big_endian) for start in _SCALE_OFFSETS.get(dtype, (0,)))
    return Screen(size, offsets, _without_all(_EXPONENT_BITS["float16"]))


def _without_all(bits: int) -> bytes:
    return bytes(byte for byte in range(256) if byte & bits != bits)


def zero_bytes(weight: Weight) -> bytes:
    """Returns the bytes that a weight is made of if all its values are zero, or if it was never written."""
    if dtypes.is_float(weight.dtype):
        # With the sign bit, for negative zeros.
        return b"\0\x80"
    points = weight.quantization.zero_points if weight.quantization else ()
    return bytes([0, points[0] % 256]) if len(points) == 1 and dtypes.BITS.get(weight.dtype) == 8 else b"\0"
