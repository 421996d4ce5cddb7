"""Files that hold other files, seen as folders: zip archives and C sources."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.sources import c_arrays
from modelgate.sources.files import File
from modelgate.sources.paths import suffix

if TYPE_CHECKING:
    from modelgate.sources.archive import Archive

# Files with these suffixes can only hold models, so a search opens them.
BUNDLES = (".task",)
ZIPS = (*BUNDLES, ".aab", ".aar", ".apk", ".apks", ".ipa", ".jar", ".nupkg", ".whl", ".xapk", ".zip")
SUFFIXES = (*ZIPS, *c_arrays.SUFFIXES)
_ENDS = re.compile(rf"\.(?:{'|'.join(ending[1:] for ending in SUFFIXES)})(?=/)", re.IGNORECASE)
_ESCAPES = r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)|\0"


def possible_around(path: str) -> Iterator[str]:
    """Yields the prefixes of a path that are named like a container, outermost first."""
    return (path[: match.end()] for match in (_ENDS.finditer(path) if "/" in path else ()))


def is_zip(head: bytes) -> bool:
    """True if the bytes start a zip archive, allowing for the padding with which MediaPipe aligns the members."""
    return b"PK\3\4" in head[:16] or head.startswith(b"PK\5\6")


class Container:
    def __init__(self, file: File, outer: Container | None) -> None:
        self._depth: int = outer._depth + 1 if outer else 0
        limits.require_within(file.path, "levels of archives", self._depth, limits.ARCHIVE_DEPTH)
        self.source = c_arrays.CSource(file) if suffix(file.path) in c_arrays.SUFFIXES else None
        self._archive: Archive | None = None
        # A function that opens each file, by its path inside the container.
        self.files: dict[str, Callable[[], File]] = {}
        if self.source:
            self.files = {name: partial(self.source.file, name) for name in self.source.members}
        else:
            self._unzip(file, outer._archive if outer else None)
        self.folders: dict[str, set[str]] = {"": set()}
        for path in self.files:
            limits.require_within(file.path, "levels of folders", path.count("/"), limits.NESTING_DEPTH)
            while path:
                path, _, name = path.rpartition("/")
                self.folders.setdefault(path, set()).add(name)

    def _unzip(self, file: File, outer: Archive | None) -> None:
        from modelgate.sources.archive import Archive

        self._archive = archive = Archive(file, outer)
        limits.require_within(file.path, "members", len(archive.entries), limits.ARCHIVE_MEMBERS)
        for name in archive.entries:
            if re.search(_ESCAPES, plain := name.replace("\\", "/")):
                raise ReadError(file.path, f"its member {name} lies outside the archive", "Build the archive again.")
            parts = [part for part in plain.split("/") if part not in ("", ".")]
            # Finder adds a shadow of each file.
            if parts and not plain.endswith("/") and parts[0] != "__MACOSX":
                inner = "/".join(parts)
                self.files[inner] = cache(partial(archive.as_file, name, f"{file.path}/{inner}"))
