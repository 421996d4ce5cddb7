"""The arrays of an .npz or .npy file, mapped and not loaded, so that memory does not follow their length."""

import io
import math
import mmap
import tokenize
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelgate.core import display
from modelgate.core.errors import ReadError
from modelgate.sources.archive import Archive, ZipMember
from modelgate.sources.files import File

Array = NDArray[Any]
_SAVE = "Save plain arrays with numpy.savez(FILE, input_name=array) or numpy.save."
_DAMAGE = (ValueError, TypeError, EOFError, OverflowError, RecursionError, SyntaxError, tokenize.TokenError)
_MAGIC = b"\x93NUMPY"
_HEADER_BYTES = 2**14


class Arrays(Mapping[str, Array]):
    """The arrays of an .npz or .npy file, by name. The one array of an .npy file has the name ""."""

    # For generated arrays, a key that is equal for equal values.
    recipe: str | None = None

    def __init__(self, path: str, arrays: Mapping[str, Array] | None = None) -> None:
        self.path, self._arrays = path, dict(arrays or {})
        # A member that had to be unpacked lasts as long as its file is held.
        self._maps: dict[File, mmap.mmap] = {}

    @classmethod
    def of(cls, file: File) -> "Arrays":
        self, start = cls(file.path), file.head(len(_MAGIC))
        if not start.startswith((b"PK", _MAGIC)):
            raise ReadError(file.path, "this is not an .npz or .npy file", _SAVE)
        try:
            if start == _MAGIC:
                self._add("", ZipMember(file, 0, file.size))
            else:
                archive = Archive(file)
                for name in (name for name in archive.entries if name.endswith(".npy")):
                    self._add(name.removesuffix(".npy"), archive.member(name))
        except (*_DAMAGE, ReadError) as error:
            cause = display.shorten(error.cause if isinstance(error, ReadError) else str(error), 200)
            raise ReadError(file.path, f"the samples cannot be read ({cause})", _SAVE) from error
        return self

    def _add(self, name: str, member: ZipMember) -> None:
        header = io.BytesIO(member.file.read(member.offset, min(member.size, _HEADER_BYTES)))
        is_first_version = np.lib.format.read_magic(header) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, is_fortran, dtype = read(header)
        if dtype.hasobject:
            raise ValueError("it holds pickled objects")
        if header.tell() + math.prod(shape) * dtype.itemsize > member.size:
            raise ValueError(f"the array {name} is cut short".replace("  ", " "))
        if member.file not in self._maps:
            with open(member.file.local_path(), "rb") as stream:
                self._maps[member.file] = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        place = self._maps[member.file], member.offset + header.tell()
        self._arrays[name] = np.ndarray(shape, dtype, *place, order="F" if is_fortran else "C")

    def release(self) -> None:
        """Releases the mapped pages that were read. They are read again if they are needed."""
        if hasattr(mmap, "MADV_DONTNEED"):
            for mapping in self._maps.values():
                mapping.madvise(mmap.MADV_DONTNEED)

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)
