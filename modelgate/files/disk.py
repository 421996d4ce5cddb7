"""The working tree."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from modelgate.errors import ReadError
from modelgate.files.tree import File, Kind, Tree, relative


class DiskTree(Tree):
    """Remembers folder listings, so make one for each run."""

    def __init__(self) -> None:
        self._listings: dict[str, Sequence[str]] = {}

    def kind(self, path: str) -> Kind | None:
        try:
            mode = os.stat(path).st_mode
        except (OSError, ValueError):
            return "other" if os.path.lexists(path) else None
        return "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "other"

    def names(self, folder: str) -> Sequence[str]:
        if folder not in self._listings:
            try:
                self._listings[folder] = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
            except OSError as error:
                raise ReadError(folder, f"cannot list it ({error.strerror})", "Check its permissions.") from error
        return self._listings[folder]

    def stored(self, path: str) -> File:
        absolute = os.path.abspath(path)
        return File(path, os.path.getsize(absolute), lambda: absolute)

    def leaves_folder(self, path: str, owner: str) -> bool:
        folder, content = Path(owner).parent.resolve(), Path(owner).resolve()
        homes = [folder, content.parent]
        # Hugging Face's cache and git-annex keep a model as a folder of links into their own store.
        homes += [above.parent for above in folder.parents if above.name.startswith("models--")]
        homes += [above / ".git/annex/objects" for above in (folder, *folder.parents)]
        target = os.path.realpath(path)
        return all(relative(target, str(home)) is None for home in homes)
