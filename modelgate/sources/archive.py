"""The members of a zip archive, as ranges of a file, so that a large one is never read whole."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import BinaryIO, NamedTuple

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.sources import unpacking
from modelgate.sources.checksums import Crc, checked_range
from modelgate.sources.files import File, Slice, temporary_file

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_LOCAL_MAGIC = b"PK\3\4"
# What may stand before the first member; and the records after the directory, with the longest comment.
_PADDING, _LONGEST_END = 16, 2**16 + 128
_LARGEST_DESCRIPTION = 2**20
_PIECE = 2**14
_UNPACKERS = {
    zipfile.ZIP_DEFLATED: unpacking.deflate,
    zipfile.ZIP_BZIP2: unpacking.bzip2,
    zipfile.ZIP_LZMA: unpacking.zip_lzma,
}


class ZipMember(NamedTuple):
    """One member of a zip archive. If it is compressed, `file` is a temporary one that is written on the first read."""

    file: File
    offset: int
    size: int


class Archive:
    def __init__(self, file: File, outer: "Archive | None" = None, *, is_deflate_only: bool = False) -> None:
        """Opens an archive. What it unpacks counts towards the size limit of `outer`, the archive that it lies in.

        `is_deflate_only` is for a format whose loader knows no other compression.
        """
        self.file, self._is_deflate_only = file, is_deflate_only
        self._outermost: Archive = outer._outermost if outer else self
        try:
            with file.open() as stream, zipfile.ZipFile(stream) as archive:
                entries = archive.infolist()
                _require_own_directory(file, archive.start_dir)
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, OverflowError, struct.error) as error:
            cause = f"truncated or damaged: no whole zip directory ends its {file.size:,} bytes"
            raise ReadError(file.path, cause) from error
        self.entries = {entry.filename: entry for entry in entries}
        # Merged jars often have two licences, so only reading such a member is an error.
        self._repeated = {entry.filename for entry in entries if self.entries[entry.filename] is not entry}
        self._unpacked = 0
        if outer:
            self._spend(file.size)

    def _spend(self, size: int) -> None:
        whole = self._outermost
        whole._unpacked += size
        most = limits.unpacked_archive(whole.file.size)
        limits.require_within(whole.file.path, "bytes once unpacked", whole._unpacked, most)

    def member(self, name: str) -> ZipMember:
        path, entry = self.file.path, self.entries.get(name)
        if entry is None:
            raise ReadError(path, f"damaged: the archive has no {name}")
        if name in self._repeated:
            raise ReadError(path, f"damaged: two members of the archive are named {name}, so loaders may differ on it")
        if entry.flag_bits & 1:
            raise ReadError(path, f"the member {name} is encrypted", "Check the model before it is packed.")
        header = self.file.read(entry.header_offset, _LOCAL_HEADER.size, f"the member {name}")
        magic, name_size, extra_size = _LOCAL_HEADER.unpack(header)
        if magic != _LOCAL_MAGIC:
            raise ReadError(path, f"damaged: the member {name} is not at byte {entry.header_offset:,}, as listed")
        offset = entry.header_offset + _LOCAL_HEADER.size + name_size + extra_size
        self.file.require(offset, entry.compress_size, f"the member {name}")
        if entry.compress_type == zipfile.ZIP_STORED and entry.compress_size == entry.file_size:
            # PyTorch writes a CRC of 0 when it is told to skip them.
            if not entry.CRC:
                return ZipMember(self.file, offset, entry.file_size)
            checked = checked_range(self.file, offset, entry.file_size, Crc(entry.CRC), f"the member {name}")
            return ZipMember(checked, offset, entry.file_size)
        if entry.compress_type == zipfile.ZIP_STORED:
            raise ReadError(path, f"damaged: the member {name} is not stored whole")
        if entry.compress_type not in ([zipfile.ZIP_DEFLATED] if self._is_deflate_only else _UNPACKERS):
            reader = "its loader" if self._is_deflate_only else "modelgate"
            cause = f"the member {name} is compressed by zip method {entry.compress_type}, which {reader} cannot unpack"
            raise ReadError(path, cause, "Pack it with Deflate, or without compression.")
        self._spend(entry.file_size)
        return ZipMember(_Inflated(self.file, offset, entry), 0, entry.file_size)

    def as_file(self, name: str, path: str) -> File:
        member = self.member(name)
        if self.entries[name].compress_type == zipfile.ZIP_STORED:
            return Slice(path, *member)
        member.file.path = path
        return member.file

    def read(self, name: str, limit: int) -> bytes:
        member = self.member(name)
        limits.require_within(self.file.path, f"bytes for {name}", member.size, limit)
        return member.file.read(member.offset, member.size)


def _require_own_directory(file: File, start: int) -> None:
    """Raises an error if the zip directory that was found is a stored member's, and not the archive's own.

    That happens when an archive is cut, and shows because the offsets count from that member.
    """
    if _LOCAL_MAGIC not in file.head(_PADDING):
        return
    tail = file.tail(min(file.size - start, _LONGEST_END))
    end = tail.rfind(b"PK\5\6")
    stated = int.from_bytes(tail[end + 16 : end + 20], "little")
    if stated == 2**32 - 1:
        stated = int.from_bytes(tail[tail.rfind(b"PK\6\6", 0, end) :][48:56], "little")
    if start - stated > _PADDING:
        raise zipfile.BadZipFile


class _Inflated(File):
    def __init__(self, archive: File, offset: int, entry: zipfile.ZipInfo) -> None:
        super().__init__(archive.path, entry.file_size)
        self._archive, self._offset, self._entry = archive, offset, entry

    def open(self) -> BinaryIO:
        return open(self.local_path(), "rb")

    def head(self, length: int) -> bytes:
        """Returns a member's first bytes without writing it out, since most members are only looked at."""
        found = bytearray()
        for piece in self._inflate():
            found += piece
            if len(found) >= length:
                break
        return bytes(found[:length])

    @cached_property
    def _local_copy(self) -> str:
        # A small member is mostly a description, and as much part of the structure as a header.
        if self._entry.compress_size > _LARGEST_DESCRIPTION:
            self._archive.prepare(self._offset, self._entry.compress_size)
        return temporary_file(self, self._inflate())

    def _inflate(self) -> Iterator[bytes]:
        written, checksum, unpack = 0, 0, _UNPACKERS[self._entry.compress_type]
        damaged = f"damaged: the member {self._entry.filename} does not unpack to its {self.size:,} bytes"
        try:
            for content in unpack(self._archive.pieces(self._offset, self._entry.compress_size, _PIECE)):
                yield content
                written, checksum = written + len(content), zlib.crc32(content, checksum)
                if written > self.size:
                    break
        except unpacking.UnpackError as error:
            raise ReadError(self.path, damaged) from error
        if written != self.size:
            raise ReadError(self.path, damaged)
        if checksum != self._entry.CRC:
            raise ReadError(self.path, f"damaged: the member {self._entry.filename} does not match its checksum")
