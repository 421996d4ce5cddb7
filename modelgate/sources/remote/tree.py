"""All URLs as one tree. It asks for each thing once, so a run sees one version of it."""

import os
import posixpath
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from modelgate.core import display, progress
from modelgate.core.errors import NotFetchedError, RemoteError
from modelgate.core.memo import Memo
from modelgate.sources import urls
from modelgate.sources.files import File, LocalFile, temporary_file
from modelgate.sources.paths import ancestors, join, parent, suffix
from modelgate.sources.remote.file import RemoteFile
from modelgate.sources.remote.store import FOLDER, AbsentError, RemoteEntry, Store
from modelgate.sources.session import Session
from modelgate.sources.tree import Kind, Tree

T = TypeVar("T")
U = TypeVar("U")
_AT_ONCE = 32
# Configs and tokenizers are often uploaded gzip-encoded, and are read whole anyway.
_FREE_GZIP_BYTES = 8 * 2**20
Listing = Mapping[str, RemoteEntry | None]


class RemoteTree(Tree):
    def __init__(self, session: Session) -> None:
        self._session, self._lock = session, threading.Lock()
        self._stores: dict[str, Store] = {}
        self._entries, self._listings = Memo(), Memo()
        self._files: dict[str, File] = {}
        self._models: dict[str, tuple[str, Collection[str]]] = {}

    def kind(self, path: str) -> Kind | None:
        try:
            return "folder" if self._entry(path).size is None else "file"
        except AbsentError as error:
            # A store may forbid what is not there. What it lists is there.
            if error.is_forbidden and posixpath.basename(path) in (self._listings.values.get(parent(path)) or ()):
                raise
            return None

    def names(self, folder: str) -> Sequence[str]:
        """Returns the names in a folder. For a folder that cannot be listed, they are the files known to be there."""
        seen = (url for url in list(self._entries.values) if url != folder)
        return sorted(
            {*(self._listing(folder) or ()), *(posixpath.basename(url) for url in seen if parent(url) == folder)}
        )

    def among(self, folder: str, names: Collection[str]) -> list[str]:
        listing = self._listing(folder)
        asked = sorted(name for name in names if listing is None or name in listing)
        found = self.each(self.kind, [join(folder, name) for name in asked], folder)
        return [name for name, kind in zip(asked, found, strict=True) if kind]

    def walk(self, folder: str, depth: int | None = None) -> Iterator[str]:
        # A page of links does not say what each is.
        self.each(self.kind, [join(folder, name) for name in self.names(folder)], folder)
        return super().walk(folder, depth)

    def has_listed(self, folder: str) -> bool:
        return self._listings.values.get(folder) is not None

    def each(self, work: Callable[[U], T], items: Sequence[U], near: str) -> list[T]:
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            return [future.result() for future in [pool.submit(copy_context().run, work, item) for item in items]]
        finally:
            pool.shutdown(cancel_futures=True)

    def stored(self, path: str) -> File:
        return self._file(path)

    def file(self, path: str) -> File:
        self._entry(path)
        return super().file(path)

    def require_absent(self, path: str) -> None:
        """Raises an error if a file only seems to be missing because access to it is forbidden."""
        if isinstance(known := self._entries.errors.get(path), AbsentError) and known.is_forbidden:
            raise known

    def belong_together(self, model: str, paths: Collection[str]) -> None:
        self._models |= dict.fromkeys(paths, (model, paths))

    def _file(self, path: str) -> File:
        if path not in self._files:
            file = RemoteFile(path, entry := self._entry(path), self._store(path), self._download)
            self._files.setdefault(path, self._gunzipped(file) if entry.is_gzipped else file)
        return self._files[path]

    def _gunzipped(self, file: RemoteFile) -> File:
        if file.size > _FREE_GZIP_BYTES:
            self._spend(file.path, file.size, "it is stored gzip-encoded, so reading it takes")
        copy = temporary_file(self, file.gunzipped())
        return LocalFile(file.path, os.path.getsize(copy), lambda: copy)

    def _download(self, path: str) -> None:
        model, paths = self._models.get(path, (path, [path]))
        files = [file for file in map(self._file, paths) if isinstance(file, RemoteFile) and file.is_remote]
        self._spend(model, size := sum(file.size for file in files), "this takes its values,")
        with progress.track(f"downloading {model}", size) as advance:
            for file in files:
                file.bring(advance)

    def _spend(self, path: str, size: int, reason: str) -> None:
        if not self._session.fetch:
            raise NotFetchedError(path, f"{reason} a download of {display.size(size)}", "Pass `--fetch` to allow that.")
        self._session.spend(path, size)

    def _entry(self, path: str) -> RemoteEntry:
        return self._entries.get(path, lambda: self._look(path))

    def _look(self, path: str) -> RemoteEntry:
        store, folder, is_web = self._store(path), parent(path), path.startswith("http")
        if any(url.startswith(f"{path}/") for url in list(self._entries.values)):
            return FOLDER
        above = (self._entries.values.get(above) for above in ancestors(folder))
        if any(entry and entry.size is not None for entry in above):
            raise AbsentError(path, "not found", "Check the address.")
        # A web server's page is no proof of what it has, until it has listed a file that is there.
        listing = None if folder == path else self._listings.values.get(folder) if is_web else self._listing(folder)
        if listing is not None and posixpath.basename(path) not in listing:
            raise AbsentError(path, "not found", "Check the address.")
        if entry := listing and listing[posixpath.basename(path)]:
            return entry
        try:
            return store.ask(path, lambda: store.look(path))
        except RemoteError as error:
            # A folder that the user named may only answer with a slash.
            is_folder_like = isinstance(error, AbsentError) or not suffix(path)
            if is_web and path in self._session.secrets and is_folder_like and self._listing(path):
                return FOLDER
            raise

    def _listing(self, folder: str) -> Listing | None:
        """Returns a folder's listing, or None if it cannot be listed."""
        store = self._store(folder)
        try:
            return self._listings.get(
                folder, lambda: self._believed(folder, store.ask(folder, lambda: store.list(folder)))
            )
        except AbsentError:
            return None

    def _believed(self, folder: str, listing: Listing) -> Listing:
        seen = [url for url in list(self._entries.values) if url != folder]
        lacks = any(parent(url) == folder and posixpath.basename(url) not in listing for url in seen)
        if lacks or not listing:
            raise AbsentError(folder, "it is not listed", "")
        return listing

    def _store(self, path: str) -> Store:
        root = urls.split(path)[0]
        with self._lock:
            if root not in self._stores:
                try:
                    self._stores[root] = _connect(root, self._session)
                except ImportError as error:
                    remedy = "Install modelgate with its extra `remote`, or run `pip install " + _NEEDS[root[:2]] + "`."
                    raise RemoteError(path, f"reading it needs {error.name}, which is not installed", remedy) from error
                except Exception as error:
                    cause = f"its backend does not start ({type(error).__name__})"
                    raise RemoteError(path, cause, "Check its credentials and its settings.") from error
        return self._stores[root]


_NEEDS = {"ht": "fsspec aiohttp", "hf": "fsspec aiohttp huggingface_hub", "s3": "s3fs", "gs": "gcsfs"}


def _connect(root: str, session: Session) -> Store:
    if root.startswith("http"):
        from modelgate.sources.remote.web import Web

        return Web(session)
    if root.startswith("hf:"):
        # The library reads this as it is imported.
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from modelgate.sources.remote.hub import Hub

        return Hub(session, root)
    from modelgate.sources.remote.buckets import S3, Google

    return (S3 if root.startswith("s3:") else Google)(root, session.secrets)
