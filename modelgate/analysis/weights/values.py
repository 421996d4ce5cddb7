"""A weight's stored bytes as NumPy arrays. Import this lazily: it loads NumPy."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelgate.core import dtypes
from modelgate.core.errors import NO_VALUES, UndecodableError
from modelgate.core.model import TensorAttribute, Weight

Array = NDArray[Any]
CHUNK_BYTES = 4 * 2**20
# What each code of a 4-bit normal float stands for.
_NF4 = np.array(
    [
        -1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0,
        0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1,
    ],
    np.float32,
)  # fmt: skip


class Decoder:
    """Turns one weight's stored bytes into flat arrays, a chunk at a time. ggml's block types come out as float32."""

    def __init__(self, weight: Weight | TensorAttribute) -> None:
        """Prepares to decode a weight. Raises UndecodableError if its values cannot be decoded."""
        if weight.values is None:
            raise UndecodableError(NO_VALUES)
        dtype = weight.dtype
        if dtype not in dtypes.BLOCKS and (dtype not in dtypes.BITS or dtype.startswith(("float6_", "complex32"))):
            raise UndecodableError(f"modelgate does not decode {dtype} values; check the model before it is packed")
        self.values, self._dtype, self._left = weight.values, dtype, math.prod(weight.shape)

    def decode(self, chunk: bytes) -> Array:
        """Decodes the next chunk of bytes to an array. The chunk must end where an element or a block does."""
        dtype, values = self._dtype, self.values
        if dtype in dtypes.BLOCKS:
            return _dequantized(dtype, chunk, values.big_endian)
        bits, numpy_dtype = dtypes.BITS[dtype], _numpy_dtype(dtype)
        if bits < 8:
            array = unpack(np.frombuffer(chunk, np.uint8), bits, 1 if values.unpacked else None, values.big_endian)
            array = _NF4[array] if dtype == "nf4" else array.view(numpy_dtype)
        else:
            array = np.frombuffer(chunk, numpy_dtype, len(chunk) // numpy_dtype.itemsize)
        array = (array.byteswap() if values.big_endian and bits > 8 else array)[: self._left]
        self._left -= len(array)
        return array


def stored_chunks(weight: Weight | TensorAttribute, chunk_bytes: int = CHUNK_BYTES) -> Iterator[Array]:
    """Yields a weight's stored elements as flat arrays of about `chunk_bytes`, without those only implied."""
    decoder = Decoder(weight)
    yield from map(decoder.decode, decoder.values.read(dtypes.chunk_size(weight.dtype, chunk_bytes)))


def load(weight: Weight | TensorAttribute) -> Array:
    """Returns a weight's values as an array of its shape. The caller must know that it is small."""
    chunks = list(stored_chunks(weight))
    if weight.values is None or not weight.values.in_order:
        raise UndecodableError("the values are not stored in row-major order")
    whole = np.zeros(math.prod(weight.shape), _numpy_dtype(weight.dtype))
    stored = np.concatenate(chunks) if chunks else whole[:0]
    whole[: len(stored)] = stored
    if len(stored) and weight.values.rest == "last":
        whole[len(stored) :] = stored[-1]
    return whole.reshape(weight.shape)


# The `gguf` package decodes neither of these.
_OWN_BLOCKS = ("q2_0", "q8_1")


def _scaled(dtype: str, blocks: Array) -> Array:
    """Decodes q8_1 or q2_0 blocks, each of which starts with its scale. q8_1 then has a sum; q2_0 counts from -1."""
    scales = blocks[:, :2].copy().view(np.float16).astype(np.float32)
    if dtype == "q8_1":
        codes = blocks[:, 4:].view(np.int8)
    else:
        codes = unpack(blocks[:, 2:].ravel(), 2).astype(np.int8).reshape(len(blocks), -1) - np.int8(1)
    values: Array = (scales * codes).ravel()
    return values


def _dequantized(dtype: str, chunk: bytes, big_endian: bool) -> Array:
    import gguf

    refusal = f"modelgate does not decode {'big-endian ' * big_endian}{dtype} values"
    undecodable = UndecodableError(f"{refusal}; check the model before it is quantized")
    kind = gguf.GGMLQuantizationType.__members__.get(dtype.upper())
    if (kind is None and dtype not in _OWN_BLOCKS) or big_endian:
        raise undecodable
    stored = np.frombuffer(chunk, np.uint8)
    try:
        # A damaged scale is a value to report, not a warning to print.
        with np.errstate(all="ignore"):
            if kind is None or dtype in _OWN_BLOCKS:
                return _scaled(dtype, stored.reshape(-1, dtypes.BLOCKS[dtype][1]))
            return gguf.dequantize(stored, kind)
    except NotImplementedError as error:
        raise undecodable from error


@cache
def _numpy_dtype(name: str) -> np.dtype[Any]:
    if name in dtypes.BLOCKS or name == "nf4":
        return np.dtype(np.float32)
    if dtypes.BITS[name] % 2 or name == "uint6":
        return np.dtype(np.uint8)
    name = {"quint4x2": "uint4", "quint2x4": "uint2"}.get(name, name)
    if name == "bfloat16" or name.startswith("float8") or dtypes.BITS[name] < 8:
        import ml_dtypes

        scalar_type: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(scalar_type)
    return np.dtype(name.removeprefix("q"))


def unpack(packed: Array, bits: int, per_byte: int | None = None, high_first: bool = False) -> Array:
    """Unpacks elements of fewer than 8 bits to one for each byte. The first is in the low bits, unless `high_first`."""
    if 8 % bits:
        stream = np.unpackbits(packed.view(np.uint8), bitorder="big" if high_first else "little")
        powers = np.uint8(1) << np.arange(bits, dtype=np.uint8)
        numbers: Array = stream[: len(stream) // bits * bits].reshape(-1, bits) @ powers[:: -1 if high_first else 1]
        return numbers
    shifts = np.arange(per_byte or 8 // bits, dtype=np.uint8)[:: -1 if high_first else 1] * np.uint8(bits)
    elements: Array = (packed.view(np.uint8)[:, None] >> shifts) & np.uint8(2**bits - 1)
    return elements.reshape(-1)
