"""This module lists the entries of a commit, by their paths from the top of its repository."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from modelgate.sources.objects import Objects

FOLDER = "040000"
# Each look at a folder is a call to git. After this many, one listing of everything costs less.
_MOST_LOOKS = 6


class TreeEntry(NamedTuple):
    mode: str
    id: str


class CommitEntries:
    """The entries of one commit. A folder is listed when it is first asked about, since most commits touch few."""

    def __init__(self, objects: Objects, commit: str) -> None:
        self._objects, self._commit, self._looks = objects, commit, 0
        self._entries = {".": TreeEntry(FOLDER, "")}
        # The names in each folder that was listed.
        self._names: dict[str, list[str]] = {}

    def get(self, key: str) -> TreeEntry | None:
        if key not in self._entries:
            self._list(posixpath.dirname(key) or ".")
        return self._entries.get(key)

    def __getitem__(self, key: str) -> TreeEntry:
        return self.get(key) or self._entries[key]

    def names(self, folder: str) -> Sequence[str]:
        self._list(folder)
        return self._names.get(folder, ())

    def every_key(self) -> Iterable[str]:
        self._list_all()
        return self._entries

    def _list(self, folder: str) -> None:
        if folder in self._names or self._looks > _MOST_LOOKS:
            return
        if folder != "." and (self.get(folder) or TreeEntry("", "")).mode != FOLDER:
            return
        if self._looks >= _MOST_LOOKS:
            self._list_all()
        elif folder == ".":
            self._add(folder, self._commit)
        else:
            self._add(folder, self._entries[folder].id)

    def _list_all(self) -> None:
        if self._looks <= _MOST_LOOKS:
            self._looks, self._names = _MOST_LOOKS, {}
            self._add(".", "-r", "-t", self._commit)

    def _add(self, folder: str, *what: str) -> None:
        # Without sizes, which would download every blob of a partial clone.
        rows = self._objects.ask("ls-tree", "-z", "--full-tree", *what).split("\0")[:-1]
        self._looks += 1
        self._names[folder], start = [], "" if folder == "." else f"{folder}/"
        for row in rows:
            facts, _, inner = row.partition("\t")
            above, _, name = (start + inner).rpartition("/")
            self._entries[start + inner] = TreeEntry(facts[:6], facts.rpartition(" ")[2])
            self._names.setdefault(above or ".", []).append(name)
