"""V2 checkpoints: an index, and shards of raw values."""

import math
import posixpath
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from modelgate.core import dtypes
from modelgate.core.errors import ReadError
from modelgate.core.model import Values, Weight
from modelgate.formats.common.parsing import bytes_in_file, checked_shape, require_unshifted, text
from modelgate.formats.common.protobuf.schema import message_class
from modelgate.formats.tensorflow import protos, roles
from modelgate.formats.tensorflow.layout import INDEX
from modelgate.formats.tensorflow.table import read_table
from modelgate.sources.checksums import Crc, checked_range
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

# A slice's key is a zero byte, its variable's name, this, and its extents.
_END_OF_NAME = b"\x00\x01"
_CRC_MASK = 0xA282EAD8


class Checkpoint(NamedTuple):
    files: dict[str, int]
    # The weights, by checkpoint key.
    weights: dict[str, Weight]


def read(tree: Tree, index: File) -> Checkpoint:
    rows = dict(read_table(index))
    try:
        header = message_class("tensorflow/tensorflow", "BundleHeaderProto").FromString(rows.pop(b"", b""))
        entry_class = message_class("tensorflow/tensorflow", "BundleEntryProto")
        entries = {key: entry_class.FromString(value) for key, value in rows.items()}
    except DecodeError as error:
        raise ReadError(index.path, "damaged: an entry of the checkpoint's index does not parse") from error
    if header.num_shards < 1:
        raise ReadError(index.path, "damaged: the checkpoint's index has no header")
    stem, count = posixpath.basename(index.path).removesuffix(INDEX), header.num_shards
    shards = [tree.sibling(index.path, f"{stem}.data-{number:05}-of-{count:05}") for number in range(count)]
    ends = dict.fromkeys(range(count), 0)
    for entry in entries.values():
        ends[entry.shard_id] = max(ends.get(entry.shard_id, 0), entry.offset + entry.size)
    for number, shard in enumerate(shards):
        require_unshifted(shard, ends[number])
    slices: dict[bytes, list[Any]] = {}
    for key in [key for key in entries if key.startswith(b"\0")]:
        slices.setdefault(key[1:].partition(_END_OF_NAME)[0], []).append(entries.pop(key))
    role_of = roles.by_key({text(key) for key in entries})
    weights = {}
    for key, entry in entries.items():
        name = text(key)
        stored = slices.get(key, []) if entry.slices else [entry]
        parts = [_stored_bytes(index.path, shards, part, name) for part in stored]
        dtype = protos.stored_dtype(index.path, name, entry.dtype)
        if dtype in dtypes.NOT_NUMERIC:
            continue
        shape = checked_shape(index.path, name, [dim.size for dim in entry.shape.dim])
        # A partitioned variable's slices can be saved by several jobs, and need not all be here.
        params, size = math.prod(shape), sum(part.size for part in stored)
        needed = params * dtypes.byte_size(dtype, 1)
        if size != needed and not (entry.slices and len(stored) == len(entry.slices) and size < needed):
            raise ReadError(index.path, f"damaged: {name} needs {needed:,} bytes, but the index gives it {size:,}")
        values = Values(
            parts[0] if len(parts) == 1 else _chained(parts),
            in_order=len(parts) == 1,
            big_endian=bool(header.endianness),
            unpacked=dtypes.BITS[dtype] < 8,
        )
        weights[name] = Weight(
            name,
            kind="variable",
            dtype=dtype,
            shape=shape,
            params=params,
            bytes=dtypes.byte_size(dtype, params),
            values=values,
            role=role_of(name),
        )
    return Checkpoint({file.path: file.size for file in (index, *shards)}, weights)


def _stored_bytes(path: str, shards: list[File], entry: Any, name: str) -> Callable[[int], Iterator[bytes]]:
    if not 0 <= entry.shard_id < len(shards):
        raise ReadError(path, f"damaged: {name} is in shard {entry.shard_id} of {len(shards)}")
    shard = shards[entry.shard_id]
    # Strings and variants are no weights, and their checksum is not of the bytes as stored.
    if protos.stored_dtype(path, name, entry.dtype) not in dtypes.NOT_NUMERIC:
        shard.require(entry.offset, entry.size, f"the weight {name}")
        checksum = Crc(_unmasked(entry.crc32c), _crc32c)
        shard = checked_range(shard, entry.offset, entry.size, checksum, f"the variable {name}")
    return bytes_in_file(shard, entry.offset, entry.size, name)


def _unmasked(stored: int) -> int:
    """Returns the CRC that TensorFlow rotated, and added a constant to, before it stored it."""
    rotated = (stored - _CRC_MASK) % 2**32
    return (rotated >> 17 | rotated << 15) % 2**32


def _crc32c(chunk: bytes, crc: int) -> int:
    import google_crc32c

    return int(google_crc32c.extend(crc, chunk))


def _chained(parts: list[Callable[[int], Iterator[bytes]]]) -> Callable[[int], Iterator[bytes]]:
    return lambda chunk_size: (chunk for part in parts for chunk in part(chunk_size))
