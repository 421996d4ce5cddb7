"""What joblib adds to a pickle: compression around it, and the bytes of arrays inside it."""

import bz2
import gzip
import lzma
import math
import re
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from modelgate.core import limits
from modelgate.formats.common.parsing import is_sizes
from modelgate.formats.common.pickles.machine import PickledObject, Pickles
from modelgate.formats.common.pickles.names import COMPRESSED_START
from modelgate.formats.common.pickles.source import PickleError, PickleLimitError, Source
from modelgate.sources.files import File

_PIECE_BYTES = 2**16
# How much of a pickle at a URL is read without `--fetch`.
REMOTE_BYTES = 2**22
_LZ4 = b"\x04\x22\x4d\x18"
ARRAY = "joblib.numpy_pickle.NumpyArrayWrapper"


def source_of(file: File) -> Source:
    return Source(_unpacked(file)) if is_compressed(file) else Source.of(file)


def is_compressed(file: File) -> bool:
    return re.match(COMPRESSED_START, file.head(8)) is not None


def _unpacked(file: File) -> Iterator[bytes]:
    """Yields the content of a file that is compressed in one of joblib's ways. Raises PickleError."""
    head = file.head(4)
    try:
        if head == _LZ4:
            yield _from_lz4(file)
        elif head.startswith(b"\x78"):
            inflater = zlib.decompressobj()
            # zlib unpacks a piece to at most about a thousand times its size.
            yield from map(inflater.decompress, file.pieces(0, file.size, _PIECE_BYTES // 8))
            if not inflater.eof:
                raise EOFError
        else:
            module: Any = gzip if head.startswith(b"\x1f") else bz2 if head.startswith(b"B") else lzma
            with file.open() as packed, module.open(packed) as stream:
                yield from iter(partial(stream.read1, _PIECE_BYTES), b"")
    except EOFError as error:
        raise PickleError("its compressed content ends too soon") from error
    except (zlib.error, OSError, lzma.LZMAError) as error:
        raise PickleError("it does not unpack") from error


def _from_lz4(file: File) -> bytes:
    """Returns the content of an LZ4 frame. cramjam unpacks one only as a whole, so a buffer bounds its size."""
    import cramjam

    most = limits.unpacked_structure(file.size)
    if file.size > (REMOTE_BYTES if file.is_remote else most):
        raise PickleLimitError("it is larger than modelgate reads")
    try:
        size = cramjam.lz4.decompress_into(file.head(file.size), buffer := bytearray(most))
    except cramjam.DecompressionError as error:
        raise PickleError(f"it does not unpack to at most {most:,} bytes") from error
    return bytes(memoryview(buffer)[:size])


def skip_array(node: PickledObject, source: Source, pickles: Pickles) -> None:
    """Skips an array's bytes, which joblib writes into the pickle straight after the object that describes them."""
    if node.name.endswith(ARRAY) and isinstance(node.state, PickledObject):
        size = _content_size(node.state, source)
        if size is None:
            pickles.load(source)
        else:
            source.skip(size)


def read_array(source: Source, pickles: Pickles, node: PickledObject) -> None:
    """Reads what `skip_array` skips, and keeps it as the one item of the object that describes it."""
    if node.name.endswith(ARRAY) and isinstance(node.state, PickledObject):
        size = _content_size(node.state, source)
        node.items = [pickles.load(source) if size is None else source.read(size)]


def _content_size(state: PickledObject, source: Source) -> int | None:
    """Reads an array's padding, and returns its size in bytes; None for objects, which are a pickle of their own."""
    fields = state.fields()
    dtype, shape = fields.get("dtype"), fields.get("shape")
    if not (isinstance(dtype, PickledObject) and is_sizes(shape)):
        raise PickleError("one of its arrays is malformed")
    size = _item_size(dtype)
    if size is None:
        return None
    if fields.get("numpy_array_alignment_bytes"):
        source.read(source.read(1)[0])
    return math.prod(shape) * size


def _item_size(dtype: PickledObject) -> int | None:
    match dtype:
        case PickledObject(arguments=(str(code), *_), state=(_, _, _, _, _, int(size), _, int(flags), *_)) if (
            re.fullmatch(r"[A-Za-z]\d{1,9}", code)
        ):
            return None if flags & 1 else size if size >= 0 else int(code[1:])
    raise PickleError("one of its arrays is malformed")
