"""The members of a zip archive, as ranges of a file, so that a large one is never read whole."""

from __future__ import annotations

import os
import struct
import tempfile
import weakref
import zipfile
import zlib
from functools import cache
from typing import NamedTuple

from modelgate import limits
from modelgate.errors import ReadError
from modelgate.files.tree import File

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ALLOWANCE = 64 * 2**20
_PIECE = 2**14


class Member(NamedTuple):
    """For a compressed member, `file` is a temporary one that is written when it is first read."""

    file: File
    offset: int
    size: int


class Archive:
    def __init__(self, file: File) -> None:
        self.file = file
        try:
            with file.open() as stream, zipfile.ZipFile(stream) as archive:
                entries = archive.infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, OverflowError, struct.error) as error:
            cause = f"truncated or damaged: no whole zip directory ends its {file.size:,} bytes"
            raise ReadError(file.path, cause) from error
        self.entries = {entry.filename: entry for entry in entries}
        self._has_twins = len(self.entries) != len(entries)
        self._unpacked = 0

    def member(self, name: str) -> Member:
        path, entry = self.file.path, self.entries.get(name)
        if entry is None:
            raise ReadError(path, f"damaged: the archive has no {name}")
        if self._has_twins:
            raise ReadError(path, "damaged: two members of the archive have one name, so loaders may differ on it")
        header = self.file.read(entry.header_offset, _LOCAL_HEADER.size, f"the member {name}")
        magic, name_size, extra_size = _LOCAL_HEADER.unpack(header)
        if magic != b"PK\3\4":
            raise ReadError(path, f"damaged: the member {name} is not at byte {entry.header_offset:,}, as listed")
        offset = entry.header_offset + _LOCAL_HEADER.size + name_size + extra_size
        self.file.require(offset, entry.compress_size, f"the member {name}")
        if entry.compress_type == zipfile.ZIP_STORED and entry.compress_size == entry.file_size:
            return Member(self.file, offset, entry.file_size)
        if entry.compress_type != zipfile.ZIP_DEFLATED:
            raise ReadError(path, f"damaged: the member {name} is neither stored whole nor deflated")
        self._unpacked += entry.file_size
        most = _ALLOWANCE + limits.ZIP_EXPANSION * self.file.size
        limits.require_within(path, "bytes once unpacked", self._unpacked, most)
        return Member(File(path, entry.file_size, cache(_Inflated(self.file, offset, entry).write)), 0, entry.file_size)

    def read(self, name: str, limit: int) -> bytes:
        member = self.member(name)
        limits.require_within(self.file.path, f"bytes for {name}", member.size, limit)
        return member.file.read(member.offset, member.size)


class _Inflated:
    """Its temporary file lasts as long as it does."""

    def __init__(self, file: File, offset: int, entry: zipfile.ZipInfo) -> None:
        self._file, self._offset, self._entry = file, offset, entry

    def write(self) -> str:
        entry, inflater = self._entry, zlib.decompressobj(-zlib.MAX_WBITS)
        damaged = f"damaged: the member {entry.filename} does not unpack to its {entry.file_size:,} bytes"
        descriptor, path = tempfile.mkstemp(prefix="modelgate-")
        weakref.finalize(self, os.unlink, path)
        with open(descriptor, "wb") as target:
            try:
                for piece in self._file.chunks(self._offset, entry.compress_size, _PIECE):
                    target.write(inflater.decompress(piece))
                    if inflater.eof or target.tell() > entry.file_size:
                        break
            except zlib.error as error:
                raise ReadError(self._file.path, damaged) from error
            if target.tell() != entry.file_size:
                raise ReadError(self._file.path, damaged)
        return path
