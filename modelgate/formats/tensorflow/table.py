"""A reader for the sorted table, in LevelDB's format, that a checkpoint's index is stored as."""

from collections.abc import Iterator

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.formats.common.protobuf.wire import varint
from modelgate.formats.tensorflow.sniff import TABLE_MAGIC
from modelgate.sources.files import File

_FOOTER, _BLOCK_TRAILER = 48, 5
_PLAIN, _SNAPPY = 0, 1


def read_table(file: File) -> Iterator[tuple[bytes, bytes]]:
    if file.size < _FOOTER or not (footer := file.read(file.size - _FOOTER, _FOOTER)).endswith(TABLE_MAGIC):
        raise ReadError(file.path, "truncated or damaged: it does not end as a checkpoint's index does")
    try:
        # The footer locates an unused block, then the block that locates the others.
        position = varint(footer, varint(footer, 0)[1])[1]
        start, after = varint(footer, position)
        if start + varint(footer, after)[0] + _BLOCK_TRAILER + _FOOTER != file.size:
            raise ValueError("the last block does not end where the footer starts")
        total = 0
        for _, handle in _entries(_block(file, footer[position:])):
            for key, value in _entries(_block(file, handle)):
                total += len(key) + len(value) + 64
                limits.require_within(file.path, "bytes of entries", total, limits.STRUCTURE_BYTES)
                yield key, value
    except ValueError as error:
        raise ReadError(file.path, f"damaged: in the checkpoint's index, {error}") from error


def _block(file: File, handle: bytes) -> bytes:
    offset, position = varint(handle, 0)
    size = varint(handle, position)[0]
    limits.require_within(file.path, "bytes in one block", size, limits.STRUCTURE_BYTES)
    stored = file.read(offset, size + 1, "a block")
    block, compression = stored[:-1], stored[-1]
    if compression == _PLAIN:
        return block
    if compression != _SNAPPY:
        raise ValueError(f"a block has the unknown compression {compression}")
    import cramjam

    limits.require_within(file.path, "bytes in one block", varint(block, 0)[0], limits.STRUCTURE_BYTES)
    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError as error:
        raise ValueError("a block does not decompress") from error


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 - 4 * int.from_bytes(block[-4:], "little")
    if end < 0:
        raise ValueError("a block is shorter than its own index")
    position, key = 0, b""
    while position < end:
        shared, position = varint(block, position)
        fresh, position = varint(block, position)
        size, position = varint(block, position)
        value_start = position + fresh
        if shared > len(key) or value_start + size > end:
            raise ValueError("an entry runs past its block")
        key = key[:shared] + block[position:value_start]
        position = value_start + size
        yield key, block[value_start:position]
