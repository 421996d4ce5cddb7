"""A file at a URL: its structure by range, and its values only from a whole download."""

import gzip
import io
import threading
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.core.progress import Advance
from modelgate.sources.files import File, Ranges, temporary_file
from modelgate.sources.remote.store import RefusalError, RemoteEntry, Store

BLOCK_BYTES = 32 * 2**10
# Shapes and axes are values too, and cost no more than the structure around them.
_FREE_BYTES = 8 * 2**10
# A reader that keeps reading on is given this many blocks, and then ever more, so less than half of what is downloaded
# is wasted.
_FIRST_LEAP_BLOCKS, _GROWTH = 32, 1.7
_NEAR_BLOCKS = 2
_KEPT_BLOCKS = 4096
_PIECE_BYTES, _PIECES_AT_ONCE = 8 * 2**20, 4


class RemoteFile(File):
    def __init__(self, url: str, entry: RemoteEntry, store: Store, download: Callable[[str], None]) -> None:
        """Prepares to read a file at a URL by range.

        `download` fetches the whole model that the file belongs to, if that is allowed.
        """
        super().__init__(url, entry.size or 0)
        self._entry, self._store, self._download = entry, store, download
        self.digests, self.likely_digests, self.is_remote = entry.digests, entry.likely_digests, True
        self._blocks = {0: entry.head} if entry.head else {}
        # The last run of near reads, in blocks, and how many requests it took.
        self._run, self._misses = range(len(self._blocks)), len(self._blocks)
        self._copy: str | None = None
        self._lock = threading.Lock()

    def open(self) -> BinaryIO:
        return open(self._copy, "rb") if self._copy else io.BufferedReader(Ranges(self._read_at, self.size), 1024)

    def prepare(self, offset: int, length: int) -> None:
        if length > _FREE_BYTES and not self._copy:
            self._download(self.path)

    def local_path(self) -> str:
        self.prepare(0, self.size)
        return self._copy or super().local_path()

    def bring(self, advance: Advance) -> None:
        def pieces() -> Iterator[bytes]:
            with ThreadPoolExecutor(_PIECES_AT_ONCE) as pool:
                for first in range(0, self.size, _PIECE_BYTES * _PIECES_AT_ONCE):
                    starts = range(first, min(first + _PIECE_BYTES * _PIECES_AT_ONCE, self.size), _PIECE_BYTES)
                    for piece in pool.map(lambda start: self._get(start, start + _PIECE_BYTES), starts):
                        yield piece
                        advance(len(piece))

        self._copy, self.is_remote = temporary_file(self, pieces()), False

    def gunzipped(self) -> Iterator[bytes]:
        """Yields the content of a gzip-encoded file, from one request, since its store ignores any other range."""
        most = limits.unpacked_archive(self.size)
        try:
            with gzip.open(io.BytesIO(self._get(0, self.size))) as stream:
                while piece := stream.read(_PIECE_BYTES):
                    limits.require_within(self.path, "bytes once unpacked", stream.tell(), most)
                    yield piece
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ReadError(
                self.path, "it is stored as gzip-encoded, but does not unpack", "Upload it again."
            ) from error

    def _read_at(self, offset: int, length: int) -> bytes:
        wanted = range(offset // BLOCK_BYTES, (offset + length - 1) // BLOCK_BYTES + 1)
        with self._lock:
            if len(self._blocks) > _KEPT_BLOCKS:
                self._blocks.clear()
            if missing := [index for index in wanted if index not in self._blocks]:
                self._load(missing[0], missing[-1] + 1)
            content = b"".join(self._blocks[index] for index in wanted)
        return content[offset % BLOCK_BYTES :][:length]

    def _load(self, first: int, end: int) -> None:
        run = self._run
        if run and run.stop <= first <= run.stop + max(_NEAR_BLOCKS, len(run) // 2):
            ahead = run.start + max(int(len(run) * _GROWTH), _FIRST_LEAP_BLOCKS) if self._misses > 1 else end
            first, end = run.stop, max(end, min(ahead, first + _KEPT_BLOCKS // 4))
            self._run, self._misses = range(run.start, end), self._misses + 1
        else:
            self._run, self._misses = range(first, end), 1
        content = self._get(first * BLOCK_BYTES, end * BLOCK_BYTES)
        for at in range(0, len(content), BLOCK_BYTES):
            self._blocks[first + at // BLOCK_BYTES] = content[at : at + BLOCK_BYTES]

    def _get(self, start: int, end: int) -> bytes:
        def once() -> bytes:
            try:
                content = self._store.read(self.path, self._entry, start, min(end, self.size))
            except FileNotFoundError as error:
                raise RefusalError("it was removed while it was read") from error
            if len(content) != min(end, self.size) - start:
                raise RefusalError("the reply was cut short", pause=0)
            return content

        return self._store.ask(self.path, once)
