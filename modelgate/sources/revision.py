"""The files of a commit, read from git's objects. The work tree and the index are never written to."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from modelgate.sources import blob_heads, content, git, line_endings
from modelgate.sources.commit_entries import FOLDER, CommitEntries
from modelgate.sources.disk import DiskTree
from modelgate.sources.files import File, LocalFile
from modelgate.sources.objects import Objects
from modelgate.sources.paths import normalize, relative
from modelgate.sources.tree import Kind, Tree
from modelgate.sources.urls import is_url

_ABSENT, _LINK, _SUBMODULE = "000000", git.LINK, git.SUBMODULE
_MOST_WATCHED = 100
_MOST_LINKS = 40
# Writing a small blob out twice costs more than keeping it.
_KEPT_BYTES = 64 * 2**20


class _Status(NamedTuple):
    letter: str
    old_mode: str
    # The blob id of what is on disk; all zeros if git would have to read the file.
    blob: str


class _Place(NamedTuple):
    """Where a path leads, through the commit's own links and submodules."""

    absolute: str
    # None outside version control, where the disk stands in.
    tree: GitTree | None
    key: str = ""


class GitTree(Tree):
    """The files of one commit. Call `close` to delete the blobs that were written out; they can be read again."""

    commit: str

    def __init__(self, commit: str, root: str, folder: str = ".") -> None:
        self.commit, self._root, self._objects = commit, root, Objects(commit, root, folder)
        self._entries = CommitEntries(self._objects, commit)
        self._near: set[str] | None = None
        # Windows keeps the current folder in the letter case that it was typed in.
        self._disk, self._here = DiskTree(), os.path.realpath(".")
        self._submodules: dict[str, GitTree] = {}
        # The git blob ids and LFS digests of the files on disk that had to be hashed.
        self._digests: dict[str, str] = {}
        self._blob_ids: dict[str, str] = {}
        self._links: dict[str, str] = {}

    def watch_only(self, paths: Collection[str]) -> None:
        """Limits the comparison with the work tree to these paths, so that git need not look at every file.

        Other files are then compared by content, and are not `touched`.
        """
        places = (self._place(path) for path in paths if self.covers(path)) if len(paths) <= _MOST_WATCHED else ()
        near = {place.key if place.tree is self else "." for place in places}
        self._near = None if not near or "." in near else near

    def trim(self) -> None:
        """Deletes the blobs that were written out, if they take much room."""
        if sum(tree._objects.written_bytes for tree in (self, *self._submodules.values())) > _KEPT_BYTES:
            self.close()

    def close(self) -> None:
        for tree in self._submodules.values():
            tree.close()
        self._objects.close()

    def kind(self, path: str) -> Kind | None:
        absolute, tree, key = self._place(path)
        if tree is None:
            return self._disk.kind(absolute)
        entry = tree._entries.get(key)
        return entry and ("folder" if entry.mode == FOLDER else "other" if entry.mode == _LINK else "file")

    def names(self, folder: str) -> Sequence[str]:
        absolute, tree, key = self._place(folder)
        return self._disk.names(absolute) if tree is None else sorted(tree._entries.names(key))

    def stored(self, path: str) -> File:
        absolute, tree, key = self._place(path)
        if tree is None or tree._is_on_disk(key, absolute):
            return LocalFile(path, os.path.getsize(absolute), lambda: absolute)
        return tree._objects.file(path, tree._entries[key].id)

    def ending_in(self, folder: str, endings: tuple[str, ...]) -> Iterator[str]:
        found = (normalize(os.path.join(self._root, key)) for key in self._entries.every_key() if key.endswith(endings))
        return (path for path in found if relative(path, folder))

    def heads(self, paths: Collection[str], length: int) -> dict[str, bytes]:
        """Returns the first bytes of those of these files that the commit itself has, with one call to git."""
        places = {path: self._place(path) for path in paths}
        entries = {path: self._entries.get(place.key) for path, place in places.items() if place.tree is self}
        blobs = {path: entry.id for path, entry in entries.items() if entry and entry.mode != FOLDER}
        return dict(zip(blobs, blob_heads.read(list(blobs.values()), length, self._root), strict=True))

    def covers(self, path: str) -> bool:
        """True if the path lies in the repository."""
        return not is_url(path) and relative(self._absolute(path), self._root) is not None

    def has_content_of(self, path: str, on_disk: str) -> bool:
        """True if the commit's file `path` equals the file `on_disk`. Files that git knows to be equal are not read."""
        if not self.is_file(path) or not self._disk.is_file(on_disk):
            return False
        absolute, tree, key = self._place(path)
        if absolute == os.path.realpath(on_disk) and (tree is None or tree._is_on_disk(key, absolute)):
            return True
        old, new = self.stored(path), self._disk.stored(on_disk)
        if content.size(old) != content.size(new):
            # A commit that changes the line endings is a change, but not a checkout that does.
            return self._staged_id(on_disk) in (None, self.blob_id(path)) and line_endings.alone_differ(old, new)
        # What git has staged may be a pointer, which names the content of a file of any size.
        if (staged := self._staged_id(on_disk)) and content.size(
            blob := self._objects.file(on_disk, staged)
        ) == new.size:
            new = blob
        if tree is None or content.pointer_in(old) or content.pointer_in(new):
            if on_disk not in self._digests:
                self._digests[on_disk] = content.sha256(new)
            return content.sha256(old) == self._digests[on_disk]
        return self.blob_id(path) == self.blob_id_on_disk(on_disk)

    def blob_id(self, path: str) -> str:
        absolute, tree, key = self._place(path)
        return self.blob_id_on_disk(absolute) if tree is None else tree._entries[key].id

    def blob_id_on_disk(self, path: str) -> str:
        if path not in self._blob_ids:
            self._blob_ids[path] = self._staged_id(path) or self.hashed(self._disk.stored(path))
        return self._blob_ids[path]

    def hashed(self, file: File) -> str:
        """Returns the id that git would give this content."""
        return content.hashed(file, "sha1" if len(self.commit) == 40 else "sha256", b"blob %d\0" % file.size)

    def touched(self) -> Iterator[tuple[str, bool]]:
        """Yields the commit's files that the work tree may have changed, and whether each is deleted."""
        for key, (status, mode, _) in self._statuses.items():
            path = os.path.join(self._root, key)
            if status == "U":
                mode = self._mode(key) or _ABSENT
            if mode not in (_ABSENT, _SUBMODULE):
                yield normalize(path), status == "D"
            elif mode == _SUBMODULE and (inner := self._submodule(key)) and inner._is_here:
                yield from inner.touched()

    def staged_changes(self) -> list[str]:
        """Returns the paths at which the index differs from the commit, including files that are not on disk."""
        names = self._objects.ask("diff-index", "-z", "--cached", "--name-only", self.commit, "--", ":/")
        return [normalize(os.path.join(self._root, name)) for name in names.split("\0")[:-1]]

    def absent_submodules(self) -> dict[str, str]:
        """Returns, by folder, each submodule commit that this commit records and that the local clone lacks."""
        moved = (key for key, status in self._statuses.items() if status.old_mode == _SUBMODULE)
        trees = list(filter(None, map(self._submodule, moved)))
        nested = (item for tree in trees if tree._is_here for item in tree.absent_submodules().items())
        return {normalize(tree._root): tree.commit for tree in trees if not tree._is_here} | dict(nested)

    @property
    def _is_here(self) -> bool:
        return git.commit_id(self.commit, self._root) is not None

    def _staged_id(self, path: str) -> str | None:
        """Returns the staged blob id of a changed file, if git knows that the disk has that content."""
        key = relative(os.path.realpath(path), self._root) or ""
        blob = self._statuses[key].blob if key in self._statuses and key not in self._unwatched else ""
        return blob if blob.strip("0") else None

    def _absolute(self, path: str) -> str:
        absolute = os.path.normpath(os.path.join(self._here, path))
        # The way to the repository may itself be through a link.
        return absolute if relative(absolute, self._root) else os.path.realpath(absolute)

    def _place(self, path: str) -> _Place:
        absolute = self._absolute(path)
        for _ in range(_MOST_LINKS):
            key = relative(absolute, self._root)
            # git-annex links into its store, where a name always means the same content.
            if key is None or key.startswith(".git/"):
                return _Place(os.path.realpath(absolute), None)
            parts = key.split("/")
            steps = ("/".join(parts[: count + 1]) for count in range(len(parts)))
            turn = next((step for step in steps if self._mode(step) in (_LINK, _SUBMODULE)), None)
            if turn is None:
                return _Place(absolute, self, key)
            if self._mode(turn) == _SUBMODULE:
                inner = self._submodule(turn)
                return inner._place(absolute) if inner else _Place(absolute, None)
            if turn not in self._links:
                self._links[turn] = self._objects.ask("cat-file", "blob", self._entries[turn].id)
            target = os.path.join(self._root, posixpath.dirname(turn), self._links[turn], key[len(turn) + 1 :])
            absolute = os.path.abspath(target)
        return _Place(absolute, self, turn or "")

    def _mode(self, key: str) -> str | None:
        return entry.mode if (entry := self._entries.get(key)) else None

    def _submodule(self, key: str) -> GitTree | None:
        folder = os.path.abspath(os.path.join(self._root, key))
        if key not in self._submodules and os.path.exists(os.path.join(folder, ".git")):
            self._submodules[key] = GitTree(self._entries[key].id, folder, folder)
        return self._submodules.get(key)

    def _is_on_disk(self, key: str, absolute: str) -> bool:
        is_asked = self._near is None or any(f"{key}/".startswith(f"{watched}/") for watched in self._near)
        return is_asked and key not in self._statuses and key not in self._unwatched and os.path.isfile(absolute)

    @property
    def _statuses(self) -> Mapping[str, _Status]:
        return self._work_tree[0]

    @property
    def _unwatched(self) -> frozenset[str]:
        """Returns the files that git was told not to look at on disk: `assume-unchanged` and `skip-worktree`."""
        return self._work_tree[1]

    @cached_property
    def _work_tree(self) -> tuple[Mapping[str, _Status], frozenset[str]]:
        """Compares the work tree with the commit.

        Unlike `git diff`, this does not refresh the index, so a file that was merely touched is listed too.
        """
        where = [":/"] if self._near is None else [f":(top,literal){watched}" for watched in self._near]
        options = ("-z", "--raw", "--no-renames", "--ignore-submodules=untracked")
        changed, listed = self._objects.ask_all(
            ("diff-index", *options, self.commit, "--", *where), ("ls-files", "-z", "-v", "--full-name", "--", *where)
        )
        fields = changed.split("\0")
        rows = zip(fields[1::2], map(str.split, fields[::2]), strict=False)
        statuses = {key: _Status(facts[4], facts[0][1:], facts[3]) for key, facts in rows}
        return statuses, frozenset(row[2:] for row in listed.split("\0") if not row.startswith("H"))
