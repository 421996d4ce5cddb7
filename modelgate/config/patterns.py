"""Paths and path globs: anchored at the config, and only `**` crosses `/`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from functools import cached_property

from modelgate.core.options.document import Node, quoted
from modelgate.formats import artifacts
from modelgate.sources.config_paths import path_in
from modelgate.sources.paths import absolute, join, parent, relative, seen_from, suffix
from modelgate.sources.tree import Tree
from modelgate.sources.urls import is_url

_MAGIC = re.compile(r"[*?\[]")


def for_config(path: str, folder: str) -> str:
    """Returns a path as a config in that folder would write it."""
    return quoted(spellable(seen_from(path, folder)))


def spellable(path: str) -> str:
    """Returns a path with `?` for each byte that is not UTF-8. YAML cannot hold such a byte, and a glob matches it."""
    return re.sub("[\ud800-\udfff]", "?", path)


class PathPattern:
    def __init__(self, tree: Tree, folder: str, node: Node, takes_any_file: bool = False) -> None:
        self.text, self.location, self.tree = node.text, node.location, tree
        # Whether its entry is `opaque`, and so makes a model of every file that it matches.
        self.takes_any_file = takes_any_file
        # A name such as `model[v2].onnx` is itself, if it exists.
        exists = (
            bool(_MAGIC.search(node.text)) and not is_url(path_in(folder, node)) and tree.kind(path_in(folder, node))
        )
        start, self.glob = (node.text, []) if exists else _split(node)
        # All that it matches is this path, or under it.
        self.base = path_in(folder, node._replace(value=start))
        # A key that is the same for every spelling of the pattern.
        self.where = (self.base, *self.glob)
        self._owners: dict[str, set[artifacts.Artifact]] = {}

    @property
    def depth(self) -> int | None:
        """How many folder levels below the pattern's literal start a match can lie, or None if there is no limit."""
        return len(self.glob) if self.glob and "**" not in self.glob and _MAGIC.search(self.glob[-1]) else None

    @property
    def plain_text(self) -> str:
        """A literal text that most paths which match the glob contain, to search git's index by."""
        ending = posixpath.splitext(self.glob[-1])[1]
        pieces = re.split(r"[*?/]|\[.*\]", "/".join((posixpath.basename(self.base).strip("."), *self.glob)))
        return ending if ending[1:].isalnum() else max(pieces, key=len)

    @property
    def starts(self) -> set[str]:
        """The literal prefixes of the pattern: the absolute path of each file that it matches starts with one."""
        if not self.glob:
            return {absolute(self.base), *(() if is_url(self.base) else self._main_paths)}
        literal = _MAGIC.split(self.glob[0])[0]
        # With a letter after it, a start such as `.` is not normalized away.
        return {absolute(join(self.base, f"{literal}_"))[:-1]} if literal else {absolute(self.base)}

    def matches(self, path: str) -> bool:
        """Says whether the pattern matches a path.

        One that ends in a plain name also matches all in a folder of that name.
        """
        inner = relative(path, self.base)
        return inner is not None and (not self.glob or self._matcher("" if inner == "." else inner))

    def names(self, path: str) -> bool:
        """Says whether the pattern declares a file to be a model, as `*.pb` does.

        A folder or `models/*` matches files without saying that they are models.
        """
        if is_url(path) != is_url(self.base):
            return False
        if not self.glob:
            return absolute(path) in self._main_paths
        return bool(suffix(path)) and suffix(path) == suffix(self.glob[-1]) and self.matches(path)

    def matches_main_file(self, main: str) -> bool:
        """Says whether the pattern matches a model's main file or a shard, and not just an asset."""
        if self.matches(main) or not self.glob:
            return self.matches(main) or self.names(main)
        model = artifacts.at(self.tree, main)
        own = model.members if model.main_file == main else [model.main_file]
        return any(map(self.matches, (*own, *self.tree.containers(main))))

    def opens(self, path: str) -> bool:
        """Says whether the pattern looks inside an archive, by naming it or as `*.apk/assets/*` does."""
        return relative(self.base, path) is not None or (bool(suffix(path)) and suffix(path) in map(suffix, self.glob))

    def matches_any_file(self, main: str) -> bool:
        if self.matches_main_file(main):
            return True
        model = artifacts.at(self.tree, main)
        return bool(self.glob) and (
            any(map(self.matches, model.own_members)) or (model.names_data and model in self._data_owners(parent(main)))
        )

    def lies_within(self, other: PathPattern) -> bool:
        return other.matches(self.base) or (other.glob == ["**"] and other.base == self.base)

    def _data_owners(self, folder: str) -> set[artifacts.Artifact]:
        """Returns the models whose external data in a folder the pattern matches."""
        if folder not in self._owners:
            paths = filter(self.matches, (join(folder, name) for name in self.tree.names(folder)))
            self._owners[folder] = set(artifacts.data_owners(self.tree, paths))
        return self._owners[folder]

    @cached_property
    def _main_paths(self) -> set[str]:
        return {absolute(model.path) for model in artifacts.models_of(self.tree, self.base)}

    @cached_property
    def _matcher(self) -> Callable[[str], bool]:
        from wcmatch import glob

        stem, ending = posixpath.splitext("/".join(self.glob))
        # Models are found by their suffix in any letter case, so none may slip past its entry by that.
        if ending[1:].isalnum():
            ending = re.sub("[A-Za-z]", lambda letter: f"[{letter[0]}{letter[0].swapcase()}]", ending)
        patterns = [stem + ending] if _MAGIC.search(self.glob[-1]) else [stem + ending, f"{stem}{ending}/**"]
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
        compiled = [re.compile(regex) for regex in glob.translate(patterns, flags=flags)[0]]
        return lambda path: any(pattern.match(path) for pattern in compiled)


def _split(node: Node) -> tuple[str, list[str]]:
    """Returns the plain start, and the parts from the first wildcard on."""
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
