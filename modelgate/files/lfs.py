"""Git LFS: a pointer's content from the local store, and from the remote when asked."""

from __future__ import annotations

import os
from collections.abc import Sequence

from modelgate.errors import LfsPointerError
from modelgate.files import content, git
from modelgate.files.pointer import Pointer
from modelgate.files.tree import File, Kind, Tree, ancestors, parent


class LfsTree(Tree):
    """Another tree, with the objects in place of their pointers where they can be had."""

    def __init__(self, tree: Tree, fetch: bool = False) -> None:
        self._tree, self._fetch = tree, fetch
        self._stores: dict[str, str | None] = {}
        self._failures: dict[str, str] = {}

    def kind(self, path: str) -> Kind | None:
        return self._tree.kind(path)

    def names(self, folder: str) -> Sequence[str]:
        return self._tree.names(folder)

    def leaves_folder(self, path: str, owner: str) -> bool:
        return self._tree.leaves_folder(path, owner)

    def stored(self, path: str) -> File:
        file = self._tree.stored(path)
        target = content.pointer_in(file)
        if target is None:
            return file
        # Git is asked from beside the file, which may be in a submodule.
        folder = next(filter(os.path.isdir, ancestors(parent(path))), ".")
        if folder not in self._stores:
            self._stores[folder] = _store(folder)
        store = self._stores[folder]
        if store is None:
            return file
        place = os.path.join(store, target.oid[:2], target.oid[2:4], target.oid)
        if self._fetch and not _holds(place, target) and path not in self._failures:
            self._failures[path] = _download(file, folder) or "git-lfs did not store it"
        return File(path, target.size, lambda: place) if _holds(place, target) else file

    def file(self, path: str) -> File:
        try:
            return super().file(path)
        except LfsPointerError as error:
            if path in self._failures:
                error.remedy = (
                    f"Fetching it failed ({self._failures[path]}). "
                    "Check that git-lfs is installed, and that the object was pushed."
                )
            else:
                error.remedy = "Run `git lfs pull`, check out with `lfs: true`, or pass `--fetch`."
            raise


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
    """Smudging fills the store, and leaves the work tree alone."""
    unfiltered = ("-c", "lfs.fetchinclude=", "-c", "lfs.fetchexclude=")
    name = os.path.basename(file.path)
    return git.attempt(*unfiltered, "lfs", "smudge", "--", name, folder=folder, given=file.head(file.size))
