"""This module unpacks the members of a zip archive piece by piece.

zipfile unpacks all that a piece of bzip2 or LZMA holds at once, and a few kilobytes of those can hold gigabytes.
"""

import bz2
import itertools
import lzma
import zlib
from collections.abc import Iterable, Iterator

_MOST_BYTES = 2**22
_LARGEST_DICTIONARY = 2**30


class UnpackError(Exception):
    """The bytes are not a stream of that kind."""


def deflate(pieces: Iterable[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        # A piece unpacks to at most about a thousand times its size.
        yield from map(inflater.decompress, itertools.takewhile(lambda _: not inflater.eof, pieces))
    except zlib.error as error:
        raise UnpackError from error


def bzip2(pieces: Iterable[bytes]) -> Iterator[bytes]:
    return _bounded(bz2.BZ2Decompressor(), pieces)


def zip_lzma(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Yields the content of LZMA as zip stores it: a version, a length, five bytes of settings, and the stream."""
    first = next(pieces, b"")
    # An .lzma file has the same settings, and then a size, which may be unknown.
    start = first[4:9] + b"\xff" * 8 + first[9:]
    return _bounded(lzma.LZMADecompressor(lzma.FORMAT_ALONE, _LARGEST_DICTIONARY), itertools.chain([start], pieces))


def _bounded(decompressor: bz2.BZ2Decompressor | lzma.LZMADecompressor, pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        while not decompressor.eof and (piece or not decompressor.needs_input):
            try:
                content, piece = decompressor.decompress(piece, _MOST_BYTES), b""
            except (OSError, lzma.LZMAError) as error:
                raise UnpackError from error
            yield content
