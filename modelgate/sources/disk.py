"""The working tree."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence

from modelgate.core.errors import ReadError
from modelgate.sources import git
from modelgate.sources.files import File, LocalFile, MemoryFile
from modelgate.sources.paths import identity, join, relative
from modelgate.sources.tree import NEVER_SEARCHED, Gap, Kind, Tree


class DiskTree(Tree):
    """The files on disk. It remembers folder listings, so make one for each run."""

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
        return LocalFile(path, os.path.getsize(absolute), lambda: absolute)

    def leaves_folder(self, path: str, owner: str) -> bool:
        from pathlib import Path

        folder, content = Path(owner).parent.resolve(), Path(owner).resolve()
        homes = [folder, content.parent]
        # Hugging Face's cache and git-annex keep a model as a folder of links into their own store.
        homes += [above.parent for above in folder.parents if above.name.startswith("models--")]
        homes += [above / ".git/annex/objects" for above in (folder, *folder.parents)]
        target = os.path.realpath(path)
        return all(relative(target, str(home)) is None for home in homes)

    def walk(self, folder: str, depth: int | None = None) -> Iterator[str]:
        """Yields the files under a folder, down to `depth` levels, without following links to folders."""
        return (path for path in _walk(folder, depth) if isinstance(path, str))

    def ending_in(self, folder: str, endings: tuple[str, ...]) -> Iterator[str]:
        globs = (f"*{ending}" for ending in endings)
        listed = git.ask_paths("ls-files", "--cached", "--others", "--exclude-standard", "--", *globs, folder=folder)
        return super().ending_in(folder, endings) if listed is None else (join(folder, inner) for inner in listed)

    def search(self, folder: str) -> Iterator[str | Gap]:
        """Yields the files under a folder that git does not ignore, and a `Gap` for each place that it cannot enter.

        If git ignores the whole folder, the user asked for it by name, so all its files count.
        """
        listing = git.listing(folder)
        if listing is None or (folder != "." and git.ask("check-ignore", "-q", ".", folder=folder) is not None):
            yield from _walk(folder, None)
            return
        unreadable = [join(folder, name) for name in listing.unreadable]
        yield from (Gap(path, "unreadable") for path in unreadable)
        for name, entry in listing.entries.items():
            path = join(folder, name)
            if NEVER_SEARCHED.intersection(name.split("/")) or any(relative(path, closed) for closed in unreadable):
                continue
            # Git lists a nested repository as one entry.
            if path != folder and os.path.exists(os.path.join(path, ".git")) and not os.path.islink(path):
                yield from self.search(path)
            elif entry.mode == git.SUBMODULE:
                yield Gap(path, "submodule")
            elif entry.is_sparse and not os.path.lexists(path):
                yield Gap(path, "sparse")
            elif entry.mode in (git.LINK, None) and _leads_out(path, folder):
                yield Gap(path, "link")
            else:
                yield path


class DiskWithDrafts(DiskTree):
    """The files on disk, except for some whose new content is not written yet."""

    def __init__(self, drafts: Mapping[str, bytes]) -> None:
        super().__init__()
        self._drafts = {identity(path): content for path, content in drafts.items()}

    def kind(self, path: str) -> Kind | None:
        return "file" if identity(path) in self._drafts else super().kind(path)

    def stored(self, path: str) -> File:
        draft = self._drafts.get(identity(path))
        return super().stored(path) if draft is None else MemoryFile(path, draft)


def _walk(folder: str, depth: int | None) -> Iterator[str | Gap]:
    errors: list[OSError] = []
    for current, folders, names in os.walk(folder, onerror=errors.append):
        here = current.replace(os.sep, "/")
        deep_enough = depth is not None and current[len(folder) :].count(os.sep) + 1 >= depth
        folders[:] = [] if deep_enough else sorted(set(folders) - NEVER_SEARCHED)
        yield from (join(here, name) for name in sorted(names))
        yield from (Gap(join(here, name), "link") for name in folders if _leads_out(join(here, name), folder))
    refused = (error.filename for error in errors if isinstance(error, PermissionError))
    yield from (Gap(join(path.replace(os.sep, "/")), "unreadable") for path in refused)


def _leads_out(path: str, searched: str) -> bool:
    """True if a path is a link to a folder that the search does not reach in another way."""
    is_folder_link = os.path.islink(path) and os.path.isdir(path)
    return is_folder_link and relative(os.path.realpath(path), os.path.realpath(searched)) is None
