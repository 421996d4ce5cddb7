"""Many commits of one repository, read through two git processes that stay open, and never from the work tree."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import IO, TYPE_CHECKING, BinaryIO, NamedTuple

from modelgate.core.errors import ModelgateError
from modelgate.sources.commit_entries import FOLDER, CommitEntries, TreeEntry
from modelgate.sources.files import File, MemoryFile
from modelgate.sources.objects import Objects
from modelgate.sources.paths import normalize, relative
from modelgate.sources.revision import GitTree

if TYPE_CHECKING:
    from subprocess import Popen

# A larger blob is written to a temporary file, as a base's is.
_IN_MEMORY_BYTES = 16 * 2**20
_FIRST_PAGE, _PAGE_GROWTH = 4, 64
_FORMAT = "--format=%H%x00%P%x00%cI%x00%s"


class Commit(NamedTuple):
    id: str
    # The first parent, or None where the history starts.
    parent: str | None
    # In ISO 8601, when it was committed.
    date: str
    subject: str


def any_version(key: str) -> str:
    """Returns a pathspec for a path from the top, and for those that differ from it only in their numbers."""
    pattern = re.sub(r"[0-9]+|[*?[\\]", "*", key)
    return f":(top,literal){key}" if pattern == key else f":(top){pattern}*"


class History(Objects):
    """A repository's objects. Call `end` to stop its processes."""

    def __init__(self, head: str, root: str) -> None:
        super().__init__(head, root, ".")
        self.root = root
        self._processes: dict[str, Popen[bytes]] = {}
        self._folders: dict[str, dict[str, TreeEntry]] = {}

    def end(self) -> None:
        self.close()
        for process in self._processes.values():
            process.kill()
            with suppress(OSError):
                process.communicate()

    def at(self, commit: str) -> PastTree:
        return PastTree(commit, self)

    def changes(self, start: str, pathspecs: Collection[str]) -> Iterator[Commit]:
        """Yields the commits that touch some paths, newest first, along the first parents of `start`."""
        page = _FIRST_PAGE
        cursor: str | None = start
        # The caller starts again at each rename, so git must not walk the whole history each time.
        while cursor:
            found = self._listed("--first-parent", f"--max-count={page}", cursor, "--", *pathspecs)
            yield from found
            cursor, page = found[-1].parent if len(found) == page else None, page * _PAGE_GROWTH

    def tagged(self, head: str) -> list[tuple[Commit, str]]:
        """Returns the tagged commits that lead up to a commit, newest first, each with its tags' names."""
        names: dict[str, list[str]] = {}
        fields = "--format=%(refname:strip=2) %(objectname) %(*objectname)"
        for row in self.ask("for-each-ref", fields, "--sort=version:refname", "refs/tags").splitlines():
            name, *ids = row.split()
            names.setdefault(ids[-1], []).append(name)
        listed = self._listed("--date-order", head, "--") if names else []
        return [(commit, ", ".join(names[commit.id])) for commit in listed if commit.id in names]

    def added_and_deleted(self, commit: Commit) -> tuple[list[str], list[str]]:
        """Returns the files that a commit with a parent adds and those that it deletes."""
        fields = self.ask("diff-tree", "-r", "-z", "--name-status", "--no-renames", commit.parent or "", commit.id)
        parts = fields.split("\0")
        rows = [
            (status, normalize(os.path.join(self.root, key)))
            for status, key in zip(parts[::2], parts[1::2], strict=False)
        ]
        return [path for status, path in rows if status == "A"], [path for status, path in rows if status == "D"]

    def file(self, path: str, blob: str) -> File:
        if blob not in self._sizes:
            self._sizes[blob] = self._request("--batch-check", blob)[1]
        if self._sizes[blob] > _IN_MEMORY_BYTES:
            return super().file(path, blob)
        return _Blob(path, self._sizes[blob], self, blob)

    def content(self, name: str) -> bytes:
        answers, size = self._request("--batch", name)
        return answers.read(size + 1)[:-1]

    def folder(self, name: str) -> dict[str, TreeEntry]:
        """Returns the entries of a git tree object, in which each is a mode, a name and a binary id."""
        if name not in self._folders:
            content, start, entries = self.content(f"{name}^{{tree}}"), 0, {}
            while start < len(content):
                name_end = content.index(b"\0", start)
                mode, _, entry = os.fsdecode(content[start:name_end]).partition(" ")
                start = name_end + 1 + len(name) // 2
                entries[entry] = TreeEntry(mode.zfill(len(FOLDER)), content[name_end + 1 : start].hex())
            # Only the latest are kept, since neighbouring commits share most of their folders.
            self._folders = dict(list(self._folders.items())[-_PAGE_GROWTH:]) | {name: entries}
        return self._folders[name]

    def _listed(self, *arguments: str) -> list[Commit]:
        rows = (row.split("\0") for row in self.ask("rev-list", _FORMAT, *arguments).split("\n") if "\0" in row)
        return [Commit(id, parents.partition(" ")[0] or None, date, subject) for id, parents, date, subject in rows]

    def _request(self, mode: str, name: str) -> tuple[IO[bytes], int]:
        """Asks `git cat-file` for an object. Returns the stream on which its content follows, and its size."""
        from subprocess import DEVNULL, PIPE, Popen

        if mode not in self._processes:
            variables = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
            self._processes[mode] = Popen(
                ["git", "cat-file", mode], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=variables
            )
        process, header = self._processes[mode], []
        assert process.stdin and process.stdout
        with suppress(OSError):
            process.stdin.write(f"{name}\n".encode())
            process.stdin.flush()
            header = process.stdout.readline().split()
        if len(header) != 3:
            raise ModelgateError(f"this clone lacks the git object {name[:12]}. Fetch the history with its files.")
        return process.stdout, int(header[2])


class _Blob(MemoryFile):
    """A small file of a commit, which is fetched from git when it is first read."""

    def __init__(self, path: str, size: int, history: History, blob: str) -> None:
        super().__init__(path, b"")
        self.size, self._history, self._blob = size, history, blob

    def open(self) -> BinaryIO:
        self._content = self._content or self._history.content(self._blob)
        return super().open()

    def local_path(self) -> str:
        return Objects.file(self._history, self.path, self._blob).local_path()


class _PastEntries(CommitEntries):
    def __init__(self, history: History, commit: str) -> None:
        super().__init__(history, commit)
        self._history = history

    def _list(self, folder: str) -> None:
        if folder in self._names:
            return
        entry = TreeEntry(FOLDER, self._commit) if folder == "." else self.get(folder)
        entries = self._history.folder(entry.id) if entry and entry.mode == FOLDER else {}
        self._names[folder], start = list(entries), "" if folder == "." else f"{folder}/"
        self._entries.update((start + name, found) for name, found in entries.items())


class PastTree(GitTree):
    """The files of one commit of a `History`."""

    def __init__(self, commit: str, history: History) -> None:
        super().__init__(commit, history.root)
        self._objects, self._entries = history, _PastEntries(history, commit)

    def keys_of(self, path: str) -> Sequence[str]:
        """Returns a file's path from the top, and that of the file or the submodule where its content really lies."""
        _, tree, key = self._place(path)
        own = relative(self._absolute(path), self._root)
        real = key if tree is self else tree and relative(tree._root, self._root)
        return [found for found in (own, real) if found]

    def _is_on_disk(self, key: str, absolute: str) -> bool:
        return False
