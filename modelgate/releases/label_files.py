"""The files beside a model whose names say that they list classes, such as `labels.txt` and `NAME_labels.txt`."""

from __future__ import annotations

import bisect
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from weakref import WeakKeyDictionary

from modelgate.core.description import Description
from modelgate.releases.release import Release
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

_SUFFIXES = (".txt", ".json", ".names")
_WORD = r"(?:^|[-_. ])(?:labels?(?:[-_]?map)?|class(?:es|[-_]?names)|synsets?)(?:[-_. ]|$)"
_MOST_SHARED = 8
# A folder may hold thousands of models, so it is looked through once for all of them.
_INDEXES: WeakKeyDictionary[Tree, dict[str, Mapping[str, list[str]]]] = WeakKeyDictionary()


def _subject(name: str) -> str | None:
    """Returns what a label file's name has besides the word for labels, or None if it is no label file's."""
    stem, suffix = posixpath.splitext(name.lower())
    if suffix not in _SUFFIXES:
        return None
    rest, count = re.subn(_WORD, "_", stem, count=1)
    return rest.strip("_") if count or suffix == ".names" else None


def _index(names: Sequence[str]) -> Mapping[str, list[str]]:
    """Returns a folder's label files by the start of their model's name, or under "" if no file starts so."""
    subjects = {name: subject for name in names if (subject := _subject(name)) is not None}
    others = sorted(name.lower() for name in names if name not in subjects) if subjects else []
    found: dict[str, list[str]] = {}
    for name, subject in subjects.items():
        at = bisect.bisect_left(others, subject)
        is_owned = at < len(others) and others[at].startswith(subject)
        found.setdefault(subject if is_owned else "", []).append(name)
    return found


def _companions(tree: Tree, main: str) -> list[str]:
    folder, name = parent(main), posixpath.basename(main)
    indexes = _INDEXES.setdefault(tree, {})
    if folder not in indexes:
        indexes[folder] = _index(tree.names(folder))
    if not (index := indexes[folder]):
        return []
    starts = (name[:length].lower() for length in range(len(name), 0, -1))
    own = next((index[start] for start in starts if start in index), index.get("", []))
    return [join(folder, label_file) for label_file in own[:_MOST_SHARED] if label_file != name]


def _models(tree: Tree, path: str) -> list[str]:
    if (subject := _subject(posixpath.basename(path))) is None:
        return []
    names = [name for name in tree.names(parent(path)) if _subject(name) is None]
    return [join(parent(path), name) for name in [own for own in names if own.lower().startswith(subject)] or names]


class _LabelFiles(Description):
    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths

    def label_files(self) -> Iterable[str]:
        return self._paths


LABEL_FILES = Release(_companions, _models, lambda tree, paths, model: _LabelFiles(paths))
