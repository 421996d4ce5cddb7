"""Measures a model's size once its files are deflated, as in an app's download."""

import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from modelgate.analysis.analysis import Analysis, Figure
from modelgate.core import cpu_count, progress
from modelgate.core.errors import NotFetchedError, PointerError
from modelgate.sources.files import File

_LEVEL = 6
_WINDOW_BYTES = 32 * 2**10
_CHUNK_BYTES = 2**20
# A larger file is deflated in pieces, side by side. Each cut costs a few bytes.
_PIECE_BYTES = 32 * 2**20


class _Piece(NamedTuple):
    file: File
    start: int
    end: int


def compressed_bytes(analysis: Analysis) -> Figure:
    pieces, absent = list[_Piece](), None
    for path in analysis.model.files:
        try:
            pieces += _pieces(analysis.tree.file(path))
        except (PointerError, NotFetchedError) as error:
            absent = str(error)
    sizes = Counter[str]()
    pool = ThreadPoolExecutor(cpu_count.usable())
    try:
        with progress.track(f"compressing {analysis.model.path}", analysis.model.file_bytes) as advance:
            for piece, size in zip(pieces, pool.map(_deflated, pieces), strict=True):
                sizes[piece.file.path] += size
                advance(piece.end - piece.start)
    finally:
        pool.shutdown(cancel_futures=True)
    return Figure(sizes.total(), absent, sizes.items if len(sizes) > 1 else tuple)


def _pieces(file: File) -> list[_Piece]:
    # The file may have to be written out or downloaded, which must happen before the threads start.
    file.prepare(0, file.size)
    file.read(0, min(file.size, 1))
    count = 1 if file.size <= _PIECE_BYTES else 2 * -(-file.size // (2 * _PIECE_BYTES))
    return [_Piece(file, file.size * at // count, file.size * (at + 1) // count) for at in range(count)]


def _deflated(piece: _Piece) -> int:
    file, start, end = piece
    before = file.read(max(start - _WINDOW_BYTES, 0), min(start, _WINDOW_BYTES))
    deflater = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS, zdict=before)
    size = sum(len(deflater.compress(chunk)) for chunk in file.chunks(start, end - start, _CHUNK_BYTES))
    return size + len(deflater.flush(zlib.Z_FINISH if end == file.size else zlib.Z_SYNC_FLUSH))
