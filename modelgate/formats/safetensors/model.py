"""A safetensors header, which must account for every byte of its file."""

import math
from typing import Any

from modelgate.core import display, dtypes, limits
from modelgate.core.errors import ReadError
from modelgate.core.model import Model, Values, Weight
from modelgate.core.tables import renamed
from modelgate.formats.common import roles
from modelgate.formats.common.parsing import bytes_in_file, checked_shape, is_sizes, json_object
from modelgate.sources.files import File

_DTYPES = renamed(
    "BOOL=bool F4=float4_e2m1fn F6_E2M3=float6_e2m3fn F6_E3M2=float6_e3m2fn F8_E4M3=float8_e4m3fn "
    "F8_E4M3FNUZ=float8_e4m3fnuz F8_E5M2=float8_e5m2 F8_E5M2FNUZ=float8_e5m2fnuz F8_E8M0=float8_e8m0fnu BF16=bfloat16 "
    "C64=complex64 F16=float16 F32=float32 F64=float64 I8=int8 I16=int16 I32=int32 I64=int64 U8=uint8 U16=uint16 "
    "U32=uint32 U64=uint64"
)


def read(file: File) -> Model:
    weights, metadata = read_header(file)
    return Model(file.path, "safetensors", {file.path: file.size}, roles.settled(weights), metadata=metadata)


def read_header(file: File) -> tuple[list[Weight], dict[str, str]]:
    length = int.from_bytes(file.read(0, 8, "the header's length"), "little")
    file.require(8, length, "the header")
    limits.require_within(file.path, "bytes of header", length, limits.JSON_BYTES)
    header = json_object(file.path, f"its header of {length:,} bytes", file.read(8, length))
    metadata = header.pop("__metadata__", None) or {}
    if not isinstance(metadata, dict) or not all(isinstance(value, str) for value in metadata.values()):
        raise ReadError(file.path, "damaged: its __metadata__ is not a mapping of text to text")
    start = 8 + length
    placed = sorted((_entry(file, start, name, entry) for name, entry in header.items()), key=lambda item: item[0])
    reached = 0
    for (begin, end), weight in placed:
        if begin != reached:
            cause = f"{weight.name} starts at byte {begin:,} of the data, but what precedes it ends at {reached:,}"
            raise ReadError(file.path, f"damaged: {cause}")
        reached = end
    if start + reached != file.size:
        cause = f"its header accounts for {start + reached:,} bytes, but the file has {file.size:,}"
        raise ReadError(file.path, f"damaged: {cause}")
    return [weight for _, weight in placed], dict(sorted(metadata.items()))


def _entry(file: File, start: int, name: str, entry: Any) -> tuple[tuple[int, int], Weight]:
    fields = entry if isinstance(entry, dict) else {}
    code, sizes, offsets = fields.get("dtype"), fields.get("shape"), fields.get("data_offsets")
    if not (isinstance(code, str) and is_sizes(sizes) and is_sizes(offsets) and len(offsets) == 2):
        raise ReadError(file.path, f"damaged: the entry {name} lacks a valid dtype, shape or data_offsets")
    if code not in _DTYPES:
        remedy = "If the file is sound, upgrade modelgate."
        raise ReadError(file.path, f"{name} has the unknown dtype {display.shorten(code)}", remedy)
    dtype, shape, (begin, end) = _DTYPES[code], checked_shape(file.path, name, sizes), offsets
    params = math.prod(shape)
    size = dtypes.byte_size(dtype, params)
    if end - begin != size:
        cause = f"{name} ({display.tensor(dtype, shape)}) needs {size:,} bytes, but its offsets span {end - begin:,}"
        raise ReadError(file.path, f"damaged: {cause}")
    values = Values(bytes_in_file(file, start + begin, size, name))
    return (begin, end), Weight(name, "variable", dtype, shape, params, size, values, roles.role_by_name(name))
