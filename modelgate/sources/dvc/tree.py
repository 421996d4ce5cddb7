"""A tree with the files that DVC tracks in it, whether or not they are checked out."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from modelgate.core.errors import PointerError, ReadError
from modelgate.sources import git, session
from modelgate.sources.dvc.pointer import ENDINGS, REMEDY, SYSTEM, Unfetched, is_pointer_name
from modelgate.sources.files import File
from modelgate.sources.paths import ancestors, join, normalize, parent, relative
from modelgate.sources.tree import Gap, Kind, Tree

if TYPE_CHECKING:
    from modelgate.sources.dvc.outs import FolderListing, Object, Out
    from modelgate.sources.dvc.project import Project


class Tracked(Tree):
    """A tree with DVC's files added.

    A checked-out file is read as it is, unless its pointer has changed `since` that commit: then the pointer's object
    is read.
    """

    def __init__(self, below: Tree, since: str | None) -> None:
        self._below, self._since = below, since
        self._roots: dict[str, str | None] = {}
        self._normalized: dict[str, str] = {}
        self._read: set[str] = set()
        self._outs: dict[str, Out] = {}
        # The names that lead to the outputs, by folder.
        self._ways: dict[str, set[str]] = {}
        self._projects: dict[str, Project] = {}
        self._listings: dict[tuple[str, bool], FolderListing | None] = {}
        self._stored: dict[str, File] = {}
        self._damaged: dict[str, ReadError] = {}

    def kind(self, path: str) -> Kind | None:
        found = self._below.kind(path)
        if found == "folder" or (found == "file" and not self._since):
            return found
        out, inner = self._around(path)
        if out is None:
            return found or ("folder" if self._ways and normalize(path) in self._ways else None)
        if not inner:
            return "folder" if out.is_folder else "file"
        if (listing := self._listing(out)) is None:
            return found
        listed: Kind | None = "file" if inner in listing.files else "folder" if inner in listing.folders else None
        return listed or (None if self._is_new(out) else found)

    def names(self, folder: str) -> Sequence[str]:
        self._look_in(folder)
        out, inner = self._around(folder)
        own = self._below.names(folder)
        if out and (listing := self._listing(out)):
            return sorted({*listing.folders.get(inner, ()), *(() if self._is_new(out) else own)})
        return sorted({*own, *self._ways.get(normalize(folder), ())}) if self._ways else own

    def stored(self, path: str) -> File:
        out, wanted = self._object(path)
        if out is None or wanted is None:
            return self._below.stored(path)
        project = self._project(out)
        if path not in self._stored and (file := self._here(path, out, wanted)):
            self._stored[path] = file
        return self._stored.get(path) or Unfetched(path, *wanted, partial(project.fetch, path, wanted))

    def file(self, path: str) -> File:
        if self.kind(path) is None and self.is_unlisted(path):
            raise PointerError(path, SYSTEM, None, self._remedy(path))
        return super().file(path)

    def leaves_folder(self, path: str, owner: str) -> bool:
        """True if links lead a file out of its model's folder. A link into DVC's cache does not count."""
        return self._object(path)[1] is None and self._below.leaves_folder(path, owner)

    def walk(self, folder: str, depth: int | None = None) -> Iterator[str]:
        found = self._with_outs(folder, self._below.walk(folder, depth))
        paths = (item for item in found if isinstance(item, str))
        return (
            path for path in paths if not (depth and self._outs) or (relative(path, folder) or "").count("/") < depth
        )

    def search(self, folder: str) -> Iterator[str | Gap]:
        return self._with_outs(folder, self._below.search(folder))

    def outputs_of(self, pointer: str) -> list[str]:
        if not is_pointer_name(pointer):
            return []
        self._look_in(parent(pointer))
        if error := self._damaged.get(pointer):
            raise ReadError(pointer, error.cause, "Restore it.")
        return [out.path for out in self._outs.values() if out.pointer == pointer]

    def recorded_id(self, path: str) -> str | None:
        out, _ = self._around(path)
        return out.md5 if out else None

    def recorded_files(self, output: str) -> dict[str, str]:
        out, _ = self._around(output)
        if out and out.is_folder and (listing := self._listing(out)):
            return {join(out.path, inner): stored.md5 for inner, stored in listing.files.items()}
        return {out.path: out.md5} if out else {}

    def is_unlisted(self, path: str) -> bool:
        out, _ = self._around(path)
        return bool(out and out.is_folder and self._listing(out) is None)

    def _remedy(self, path: str) -> str:
        out, _ = self._around(path)
        return self._project(out).failures.get(out.md5, REMEDY) if out else REMEDY

    def _with_outs(self, folder: str, below: Iterator[str | Gap]) -> Iterator[str | Gap]:
        found = list(below)
        self._look_in(folder)
        for pointer in (item for item in found if isinstance(item, str) and is_pointer_name(item)):
            self._look_in(parent(pointer))
        yield from (
            Gap(path, "pointer", error.cause) for path, error in self._damaged.items() if relative(path, folder)
        )
        if not self._outs:
            yield from found
            return
        for out in list(self._outs.values()):
            if (inner := relative(out.path, folder)) not in (None, "."):
                found += self._contents(out, join(folder, inner or ""), "", asked=False)
            elif (inner := relative(folder, out.path)) and out.is_folder:
                found += self._contents(out, folder, "" if inner == "." else f"{inner}/", asked=True)
        yield from (item for item in dict.fromkeys(found) if not isinstance(item, str) or not self._is_left_over(item))

    def _contents(self, out: Out, place: str, start: str, asked: bool) -> list[str | Gap]:
        """Returns the files of a DVC folder, or a `Gap` if its file list is not here.

        A list is only fetched for a folder that is asked for, since most are data sets, which a config may exclude.
        """
        if not out.is_folder:
            return [place]
        if listing := self._listing(out, asked):
            return [
                f"{place}/{inner[len(start) :]}".removeprefix("./")
                for inner in listing.files
                if inner.startswith(start)
            ]
        if self._below.kind(out.path) == "folder" and not self._is_new(out):
            return list(self._below.walk(place))
        return [Gap(place, "unlisted", self._remedy(out.path))]

    def _is_left_over(self, path: str) -> bool:
        return bool(self._since and self._new_pointers) and self._below.kind(path) == "file" and self.kind(path) is None

    def _here(self, path: str, out: Out, wanted: Object) -> File | None:
        from modelgate.sources.dvc.project import matches

        cached = self._project(out).file(path, wanted)
        if not self._below.is_file(path):
            return cached
        own = self._below.stored(path)
        if cached and (self._is_new(out) or os.path.samefile(cached.local_path(), own.local_path())):
            return cached
        # A lock does not say that an output is kept in git.
        if not self._is_new(out) or matches(own, wanted) or git.ask_paths("ls-files", "--", f":(literal){path}"):
            return own
        return None

    def _object(self, path: str) -> tuple[Out | None, Object | None]:
        out, inner = self._around(path)
        if out is None:
            return None, None
        from modelgate.sources.dvc.outs import Object

        if not out.is_folder:
            return out, None if inner else Object(out.md5, out.size)
        return out, listing.files.get(inner) if (listing := self._listing(out)) else None

    def _around(self, path: str) -> tuple[Out | None, str]:
        """Returns the output that a path is or lies in, and the path inside it."""
        folder, name = posixpath.split(path)
        self._look_in(folder or ".")
        if not self._outs:
            return None, ""
        # A folder of data has many files, and is normalized once for them all.
        if folder not in self._normalized:
            self._normalized[folder] = normalize(folder or ".")
        is_plain = name.strip(".") and not self._normalized[folder].startswith(".")
        place, inner = posixpath.join(self._normalized[folder], name) if is_plain else normalize(path), ""
        while place not in self._outs:
            place, name = posixpath.split(place)
            if not name:
                return None, ""
            inner = f"{name}/{inner}" if inner else name
        return self._outs[place], inner

    def _listing(self, out: Out, asked: bool = True) -> FolderListing | None:
        key = out.md5, asked and session.current().fetch
        if key not in self._listings:
            known = out.listing or self._listings.get((out.md5, not key[1]))
            self._listings[key] = known or self._project(out).listing(out, fetch=key[1])
        return self._listings[key] or self._listings.get((out.md5, True))

    def _is_new(self, out: Out) -> bool:
        return out.pointer in self._new_pointers

    @cached_property
    def _new_pointers(self) -> set[str]:
        top, globs = self._since and git.root(), [f":/*{ending}" for ending in ENDINGS]
        if not top or not self._since:
            return set()
        changed = git.ask_paths("diff-index", "--name-only", self._since, "--", *globs) or []
        changed += git.ask_paths("ls-files", "--others", "--exclude-standard", "--full-name", "--", *globs) or []
        return {normalize(os.path.join(top, inner)) for inner in changed}

    def _project(self, out: Out) -> Project:
        from modelgate.sources.dvc.project import Project

        root = self._root_of(parent(out.pointer)) or parent(out.pointer)
        return self._projects.setdefault(root, Project(root, self._below.commit))

    def _root_of(self, folder: str) -> str | None:
        if folder not in self._roots:
            above = next((above for above in ancestors(folder) if above != folder), None)
            is_root = self._below.kind(join(folder, ".dvc")) == "folder"
            self._roots[folder] = normalize(folder) if is_root else above and self._root_of(above)
        return self._roots[folder]

    def _look_in(self, folder: str) -> None:
        """Loads the pointers that may name a file in a folder: those of its DVC project, or else its own."""
        if folder in self._read:
            return
        root = self._root_of(folder)
        is_known = root in self._read
        self._read |= {folder, root or folder}
        with suppress(ReadError):
            if root is None:
                self._add([join(folder, name) for name in self._below.names(folder) if name.endswith(ENDINGS)])
            elif not is_known:
                self._add(list(self._below.ending_in(root, ENDINGS)))

    def _add(self, paths: Sequence[str]) -> None:
        for pointer in (normalize(path) for path in paths if is_pointer_name(path) and self._below.is_file(path)):
            from modelgate.sources.dvc import outs

            try:
                recorded = outs.read(self._below, pointer)
            except ReadError as error:
                self._damaged[pointer], recorded = error, []
            for out in recorded:
                self._outs[path := out.path] = out
                while posixpath.basename(path).strip("."):
                    path, name = parent(path), posixpath.basename(path)
                    self._ways.setdefault(path, set()).add(name)
