"""Git LFS: a pointer's content from the local store, and from the remote when asked."""

import os
import re
from collections.abc import Callable
from functools import cache

from modelgate.core.errors import NotFetchedError, PointerError, ReadError
from modelgate.sources import git, session
from modelgate.sources.files import File, LocalFile
from modelgate.sources.paths import ancestors, parent
from modelgate.sources.resolver import Pointer
from modelgate.sources.urls import is_url

_LARGEST_POINTER = 1023
_POINTER = (
    rb"version https?://(?:git-lfs\.github\.com/spec/v1|hawser\.github\.com/spec/v1|git-media\.io/v/2)\r?\n"
    rb"(?:.*\n)*?oid sha256:([0-9a-f]{64})\r?\n(?:.*\n)*?size (\d+)"
)


class GitLfs:
    def __init__(self) -> None:
        # A history has a tree for each commit, and git need only be asked once.
        self._store = session.current().shared(_stores)
        self._failures: dict[Pointer, str] = {}

    @staticmethod
    def parse(file: File) -> Pointer | None:
        content = file.head(file.size) if file.size <= _LARGEST_POINTER else b""
        match = re.match(_POINTER, content) if content.startswith(b"version ") else None
        return Pointer(match[1].decode(), int(match[2])) if match else None

    def resolve(self, file: File, pointer: Pointer, fetch: bool) -> File:
        # Git is asked from beside the file, which may be in a submodule.
        folder, oid = next(filter(os.path.isdir, ancestors(parent(file.path))), "."), pointer.sha256
        if is_url(file.path):
            raise PointerError(file.path, "Git LFS", pointer.size, "Name the address that serves its content.")
        if store := self._store(folder):
            place = os.path.join(store, oid[:2], oid[2:4], oid)
            if fetch and not _holds(place, pointer) and pointer not in self._failures:
                try:
                    session.current().spend(file.path, pointer.size or 0)
                except NotFetchedError as error:
                    raise PointerError(file.path, "Git LFS", pointer.size, error.as_remedy) from error
                self._failures[pointer] = _download(file, folder) or "git-lfs did not store it"
            if _holds(place, pointer):
                return _stored_object(file.path, place, oid)
        remedy = "Run `git lfs pull`, check out with `lfs: true`, or pass `--fetch`."
        if failure := self._failures.get(pointer):
            remedy = f"Fetching it failed ({failure}). Check that git-lfs is installed, and that the object was pushed."
        raise PointerError(file.path, "Git LFS", pointer.size, remedy)


def _stored_object(path: str, place: str, oid: str) -> File:
    from modelgate.sources.checksums import CheckedFile, Sha256

    file = LocalFile(path, os.path.getsize(place), lambda: place)
    cause = "damaged: its Git LFS object does not match the checksum in its pointer"
    mismatch = ReadError(path, cause, "Run `git lfs fsck`, then fetch it again.")
    return CheckedFile(file, 0, file.size, Sha256(oid), mismatch)


def _stores(_: session.Session) -> Callable[[str], str | None]:
    return cache(_store)


def _store(folder: str) -> str | None:
    # Linked work trees share one store.
    common = git.ask_text("rev-parse", "--git-common-dir", folder=folder)
    if common is None:
        return None
    storage = git.ask_text("config", "--path", "lfs.storage", folder=folder) or "lfs"
    return os.path.abspath(os.path.join(os.path.realpath(folder), common, storage, "objects"))


def _holds(place: str, target: Pointer) -> bool:
    return os.path.isfile(place) and os.path.getsize(place) == target.size


def _download(file: File, folder: str) -> str | None:
    """Downloads an object into the LFS store, and leaves the work tree alone. Returns git's complaint, if any."""
    unfiltered = ("-c", "lfs.fetchinclude=", "-c", "lfs.fetchexclude=")
    name = os.path.basename(file.path)
    return git.attempt(*unfiltered, "lfs", "smudge", "--", name, folder=folder, given=file.head(file.size))
