"""This module finds the base of a model in a server's folder of numbered versions: the newest that the base had."""

import posixpath
import re
from collections.abc import Sequence

from modelgate.gate.base.base import Base
from modelgate.gate.select.selection import Selection
from modelgate.releases import registry as releases
from modelgate.releases.release import Version
from modelgate.sources.paths import join, relative
from modelgate.sources.tree import Tree


def predecessors(selection: Selection, bases: Sequence[Base]) -> dict[str, str]:
    """Returns the path in the base to compare with, for each new version and each that a rollback serves again."""
    found, tree = {}, selection.tree
    by_folder: dict[str, dict[int, dict[str, str]]] = {}
    for path in selection.models:
        if (version := releases.version_of(tree, path)) is None:
            continue
        if version.folder not in by_folder:
            by_folder[version.folder] = _versions_in(bases, version.folder)
        before = by_folder[version.folder]
        if not before or version.number == (newest := max(before)):
            continue
        is_new = version.number not in before
        if (is_new or _is_newest(tree, version)) and (old := _counterpart(version, before[newest])):
            found[path] = old
    return found


def _versions_in(bases: Sequence[Base], folder: str) -> dict[int, dict[str, str]]:
    """Returns the base's models under a folder: by version, and then by their path inside its folder."""
    found: dict[int, dict[str, str]] = {}
    for path in (path for base in bases for path in base.models_in(folder)):
        number, _, inner = (relative(path, folder) or "").partition("/")
        if _is_number(number):
            found.setdefault(int(number), {})[inner] = path
    return found


def _is_newest(tree: Tree, version: Version) -> bool:
    numbered = (name for name in tree.names(version.folder) if _is_number(name))
    return not any(int(name) > version.number and any(tree.walk(join(version.folder, name))) for name in numbered)


def _counterpart(version: Version, models: dict[str, str]) -> str | None:
    """Returns the model of the same name in another version, or else the one of the same stem, or its only one."""
    if version.inner in models:
        return models[version.inner]
    stem = posixpath.splitext(version.inner)[0]
    alike = [old for inner, old in models.items() if posixpath.splitext(inner)[0] == stem or len(models) == 1]
    return alike[0] if len(alike) == 1 else None


def _is_number(name: str) -> bool:
    return re.fullmatch("[0-9]{1,18}", name) is not None
