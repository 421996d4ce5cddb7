"""This module says which files make up a SavedModel or a checkpoint."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from modelgate.core import limits
from modelgate.formats.reader import Layout
from modelgate.sources.paths import join, parent, relative
from modelgate.sources.tree import Tree

INDEX, META = ".index", ".meta"
SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt")
BOOKKEEPING = ("fingerprint.pb", "keras_metadata.pb")
_CHECKPOINT_FILE = re.compile(r"(.*)\.(?:index|meta|data-\d{5}-of-\d{5})", re.DOTALL)
_IN_SAVED_MODEL = re.compile(r"saved_model\.[^/]*|fingerprint\.pb|keras_metadata\.pb|(variables|assets[^/]*)(/.*)?")
# Not counted in its size, but no model of its own either.
_DEBUG_INFO = "debug/saved_model_debug_info.pb"


def saved_model_members(tree: Tree, folder: str) -> Iterator[str]:
    pending = [(join(folder, name), 0) for name in tree.names(folder) if _IN_SAVED_MODEL.fullmatch(name)]
    for path, depth in pending:
        limits.require_within(folder, "levels of folders", depth, limits.NESTING_DEPTH)
        limits.require_within(folder, "files", len(pending), limits.TENSORS)
        if tree.kind(path) == "folder" and not tree.leaves_folder(path, join(folder, SAVED_MODEL_NAMES[0])):
            pending += [(join(path, name), depth + 1) for name in tree.names(path)]
        else:
            yield path


class TensorFlowLayout(Layout):
    def main_file(self, tree: Tree, folder: str) -> str | None:
        if tree.kind(folder) != "folder":
            return None
        return next((join(folder, name) for name in SAVED_MODEL_NAMES if tree.kind(join(folder, name))), None)

    def owner(self, tree: Tree, path: str) -> str | None:
        parts = path.split("/")
        for depth, name in enumerate(parts):
            inside = "/".join(parts[depth:])
            if name and (_IN_SAVED_MODEL.fullmatch(inside) or inside == _DEBUG_INFO):
                folder = "/".join(parts[:depth]) or ("/" if depth else ".")
                if self.main_file(tree, folder):
                    return folder
                # An archive is not a folder, so a SavedModel at an archive's top level is named by its graph file.
                if folder in tree.containers(path) and tree.is_file(graph := join(folder, SAVED_MODEL_NAMES[0])):
                    return graph
        if match := _CHECKPOINT_FILE.fullmatch(path):
            prefix = match[1]
            if tree.kind(prefix + META) and (tree.kind(prefix + INDEX) or has_shards(tree, prefix)):
                return prefix + META
            if has_shards(tree, prefix) or (tree.kind(prefix + INDEX) and not path.endswith(META)):
                return prefix + INDEX
            return prefix + META if tree.kind(prefix + META) and not path.endswith(INDEX) else None
        # TensorFlow itself names a checkpoint by its prefix, which is no file.
        return self.owner(tree, path + INDEX) if tree.kind(path) is None and tree.kind(path + INDEX) else None

    def members(self, tree: Tree, main: str) -> Iterable[str]:
        if posixpath.basename(main) in SAVED_MODEL_NAMES:
            return saved_model_members(tree, parent(main))
        return saved_model_members(tree, main) if tree.kind(main) == "folder" else super().members(tree, main)

    def is_optional(self, main: str, member: str) -> bool:
        return (relative(member, main) or "").startswith(("fingerprint.pb", "keras_metadata.pb", "assets.extra/"))

    def only_carries(self, main: str, member: str) -> bool:
        return (relative(member, main) or "").startswith("assets")

    def is_certain(self, tree: Tree, path: str) -> bool:
        if path.endswith((INDEX, META)):
            return has_shards(tree, posixpath.splitext(path)[0])
        return posixpath.basename(path) in SAVED_MODEL_NAMES

    def stands_alone(self, path: str) -> bool:
        """True for a file that is read as named, and not as its whole model: a checkpoint index, or bookkeeping."""
        return path.endswith((INDEX, *BOOKKEEPING))


def has_shards(tree: Tree, prefix: str) -> bool:
    start = posixpath.basename(prefix) + ".data-"
    return any(name.startswith(start) and _CHECKPOINT_FILE.fullmatch(name) for name in tree.names(parent(prefix)))


def checkpoint_prefix(tree: Tree, path: str) -> str:
    """Returns the prefix that a user means by a prefix, or by any file of the checkpoint."""
    match = _CHECKPOINT_FILE.fullmatch(path)
    return match[1] if match and not tree.kind(path + INDEX) else path
