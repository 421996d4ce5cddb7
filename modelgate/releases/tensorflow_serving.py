"""TensorFlow Serving's layout: a folder of SavedModels whose names are numbers, of which it serves the highest."""

import posixpath
import re

from modelgate.releases.release import Release, Version
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

_GRAPHS = ("saved_model.pb", "saved_model.pbtxt")


def _number(path: str) -> int | None:
    name = posixpath.basename(path)
    return int(name) if re.fullmatch("[0-9]{1,18}", name) else None


def _version(tree: Tree, main: str) -> Version | None:
    number = _number(main)
    if number is None or not tree.among(main, _GRAPHS):
        return None
    return Version(parent(main), number)


def _is_superseded(tree: Tree, main: str) -> bool:
    """Says whether a removed version is older than one that stays."""
    number, folder = _number(main), parent(main)
    if number is None:
        return False
    versions = (_version(tree, join(folder, name)) for name in tree.names(folder))
    return any(version and version.number > number for version in versions)


TENSORFLOW_SERVING = Release(
    companions=lambda tree, main: (), models=lambda tree, path: (), is_superseded=_is_superseded, version=_version
)
