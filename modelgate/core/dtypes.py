"""Element types: NumPy's names where it has one, else the ecosystem's in lower case."""

_NAMES_BY_BITS = {
    **{bits: f"uint{bits}" for bits in (1, 3, 5, 7)},
    2: "int2 uint2 quint2x4",
    4: "int4 uint4 quint4x2 float4_e2m1fn nf4",
    6: "uint6 float6_e2m3fn float6_e3m2fn",
    8: "bool int8 uint8 qint8 quint8 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2 float8_e5m2fnuz "
    "float8_e8m0fnu",
    16: "int16 uint16 qint16 quint16 float16 bfloat16",
    32: "int32 uint32 qint32 float32 complex32",
    64: "int64 uint64 float64 complex64",
    128: "complex128",
}
BITS = {name: bits for bits, names in _NAMES_BY_BITS.items() for name in names.split()}
# ggml's quantized types: the elements and the bytes of one block, which holds its own scales.
BLOCKS = {
    name: (elements, size)
    for elements, sizes in {
        32: {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36, "iq4_nl": 18, "mxfp4": 17},
        64: {"nvfp4": 36, "q2_0": 18},
        128: {"q1_0": 18},
        256: {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292, "tq1_0": 54, "tq2_0": 66}
        | {"iq1_s": 50, "iq1_m": 56, "iq2_xxs": 66, "iq2_xs": 74, "iq2_s": 82, "iq3_xxs": 98, "iq3_s": 110}
        | {"iq4_xs": 136},
    }.items()
    for name, size in sizes.items()
}
# What a Core ML model takes or gives as pixels, and its layers see as floats.
IMAGES = frozenset({"rgb_image", "bgr_image", "gray_image", "gray16_image"})
NOT_NUMERIC = frozenset({"string", "resource", "variant"})


def byte_size(dtype: str, elements: int) -> int:
    """Returns the bytes that so many elements of a dtype take. Sub-byte types are packed, and rounded up per tensor."""
    if dtype in BLOCKS:
        per_block, size = BLOCKS[dtype]
        return -(-elements // per_block) * size
    return (elements * BITS[dtype] + 7) // 8


def chunk_size(dtype: str, about: int) -> int:
    """Returns how many bytes to read at a time, so that a chunk ends where an element or a block does.

    A chunk of blocks is smaller than `about`, which is then its size as float32.
    """
    if dtype in BLOCKS:
        per_block, size = BLOCKS[dtype]
        return max(about // (4 * per_block), 1) * size
    bits = BITS.get(dtype, 8)
    return max(about // 8, 1) * bits if 8 % bits and bits < 8 else about


def is_float(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith(("float", "bfloat"))


def is_integer(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith(("int", "uint", "qint", "quint"))
