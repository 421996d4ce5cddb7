"""Paths and path globs: anchored at the config, and only `**` crosses `/`."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable
from functools import cached_property

from modelgate import discovery, readers
from modelgate.core.options.document import Node, quoted
from modelgate.readers.tensorflow.layout import saved_model_file, saved_model_members
from modelgate.sources.paths import join, normalize, parent, suffix
from modelgate.sources.tree import Tree

_MAGIC = re.compile(r"[*?\[]")


def resolve(folder: str, text: str) -> str:
    return normalize(join(folder, text.replace("\\", "/")))


def spelt(path: str, folder: str) -> str:
    """The reverse of `resolve`, ready for a config in that folder."""
    return quoted(os.path.relpath(path, folder).replace(os.sep, "/"))


class PathPattern:
    def __init__(self, tree: Tree, folder: str, node: Node) -> None:
        self.text, self.location, self._tree = node.text, node.location, tree
        # A name such as `model[v2].onnx` is itself, if it exists.
        exists = tree.kind(resolve(folder, node.text)) is not None
        start, self.glob = (node.text, []) if exists else _split(node)
        # All that it matches is this path, or under it.
        self.base = resolve(folder, start)
        # The same for every spelling of it.
        self.where = (self.base, *self.glob)
        self._prefix = os.path.join(os.path.normcase(os.path.abspath(self.base)), "")
        self._owners: dict[tuple[str, bool], set[str | None]] = {}

    @property
    def depth(self) -> int | None:
        """How far below `base` a match can lie."""
        return len(self.glob) if self.glob and "**" not in self.glob and _MAGIC.search(self.glob[-1]) else None

    def matches(self, path: str) -> bool:
        """A pattern that ends in a plain name also matches all that is in a folder of that name."""
        absolute = os.path.abspath(path)
        if not os.path.normcase(absolute + os.sep).startswith(self._prefix):
            return False
        return not self.glob or self._matcher(absolute[len(self._prefix) :].replace(os.sep, "/"))

    def names(self, path: str) -> bool:
        """`*.pb` names its matches. A folder or `models/*` merely covers them, with the labels and the README."""
        if not self.glob:
            return os.path.abspath(path) in self._main_paths
        return bool(suffix(path)) and suffix(path) == suffix(self.glob[-1]) and self.matches(path)

    def matches_main_file(self, main: str) -> bool:
        """Or a shard. For `exclude`, where `**/assets` or `*.bin` is not about the models that have such a file."""
        if self.matches(main):
            return True
        if not self.glob:
            return self.names(main)
        if graph := saved_model_file(self._tree, main):
            return self.matches(graph)
        return readers.owner(self._tree, main) is not None and main in self._owners_in(parent(main), of_data=False)

    def matches_any_file(self, main: str) -> bool:
        if self.matches_main_file(main):
            return True
        if not self.glob:
            return False
        if readers.is_model_folder(self._tree, main):
            return any(map(self.matches, saved_model_members(self._tree, main)))
        return discovery.names_its_data(main) and main in self._owners_in(parent(main), of_data=True)

    def lies_within(self, other: PathPattern) -> bool:
        return other.matches(self.base) or (other.glob == ["**"] and other.base == self.base)

    def _owners_in(self, folder: str, of_data: bool) -> set[str | None]:
        """The models that its matches in a folder belong to: by their names, or as data that a model names."""
        tree = self._tree
        if (folder, of_data) not in self._owners:
            paths = filter(self.matches, (join(folder, name) for name in tree.names(folder)))
            owners = discovery.data_owners(tree, paths) if of_data else (readers.owner(tree, path) for path in paths)
            self._owners[folder, of_data] = set(owners)
        return self._owners[folder, of_data]

    @cached_property
    def _main_paths(self) -> set[str]:
        return set(map(os.path.abspath, discovery.main_paths(self._tree, self.base)))

    @cached_property
    def _matcher(self) -> Callable[[str], bool]:
        from wcmatch import glob

        stem, ending = posixpath.splitext("/".join(self.glob))
        # Models are found by their suffix in any letter case, so none may slip past its entry by that.
        if ending[1:].isalnum():
            ending = re.sub("[A-Za-z]", lambda letter: f"[{letter[0]}{letter[0].swapcase()}]", ending)
        patterns = [stem + ending] if _MAGIC.search(self.glob[-1]) else [stem + ending, f"{stem}{ending}/**"]
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
        compiled = [re.compile(each) for each in glob.translate(patterns, flags=flags)[0]]
        return lambda path: any(each.match(path) for each in compiled)


def _split(node: Node) -> tuple[str, list[str]]:
    """The plain start, and the parts from the first wildcard on."""
    text = node.text.replace("\\", "/")
    if text.startswith("!"):
        raise node.error(f"`{node.text}`: a path cannot be negated. To check an excluded model, give it an entry.")
    if not _MAGIC.search(text):
        return text, []
    # `**.onnx` reads as any depth, and `*/` as what is in the folders.
    text = re.sub(r"(^|/)\*\*+(?=[^/*])", r"\1**/*", text) + ("**" if text.endswith("/") else "")
    parts = text.split("/")
    if any("**" in part and part != "**" for part in parts):
        raise node.error(f"`{node.text}`: `**` stands for folders, between slashes. Write it like models/**/kws*.onnx.")
    first = next(index for index, part in enumerate(parts) if _MAGIC.search(part))
    return "".join(f"{part}/" for part in parts[:first]), [part for part in parts[first:] if part not in ("", ".")]
