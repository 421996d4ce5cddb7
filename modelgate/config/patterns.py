"""Paths and path globs: anchored at the config, and only `**` crosses `/`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import cached_property

from modelgate import discovery, readers
from modelgate.files.tree import Tree, join, normalize, parent
from modelgate.results.check import Location

_MAGIC = re.compile(r"[*?\[]")


def resolve(folder: str, text: str) -> str:
    return normalize(join(folder, text.replace("\\", "/")))


class PathPattern:
    def __init__(self, tree: Tree, folder: str, text: str, location: Location) -> None:
        self.text, self.location, self._tree = text, location, tree
        parts = text.replace("\\", "/").rstrip("/").split("/")
        # A name such as `model[v2].onnx` is itself, if it exists.
        literal = not _MAGIC.search(text) or tree.kind(resolve(folder, text)) is not None
        first_glob = len(parts) if literal else next(i for i, part in enumerate(parts) if _MAGIC.search(part))
        # All that it matches is this path, or under it.
        self.base = resolve(folder, "/".join(parts[:first_glob]))
        self.glob = [part for part in parts[first_glob:] if part not in ("", ".")]
        self._prefix = os.path.join(os.path.normcase(os.path.abspath(self.base)), "")

    @property
    def depth(self) -> int | None:
        """How far below `base` a match can lie."""
        return len(self.glob) if self.glob and "**" not in self.glob and _MAGIC.search(self.glob[-1]) else None

    def matches(self, absolute_path: str) -> bool:
        """A pattern that ends in a plain name also matches all that is in a folder of that name."""
        if not os.path.normcase(absolute_path + os.sep).startswith(self._prefix):
            return False
        return not self.glob or self._matcher(absolute_path[len(self._prefix) :].replace(os.sep, "/"))

    def matches_model(self, main_path: str, absolute_path: str) -> bool:
        """Any of a model's files stands for the whole."""
        if self.matches(absolute_path):
            return True
        if not self.glob:
            return main_path in self._main_paths
        if readers.owner(self._tree, main_path) is None and self._tree.kind(main_path) != "folder":
            return False
        folder = main_path if self._tree.kind(main_path) == "folder" else parent(main_path)
        paths = (join(folder, name) for name in self._tree.names(folder))
        return any(
            self.matches(os.path.abspath(path)) and readers.owner(self._tree, path) == main_path for path in paths
        )

    @cached_property
    def _main_paths(self) -> list[str]:
        return discovery.main_paths(self._tree, self.base)

    @cached_property
    def _matcher(self) -> Callable[[str], bool]:
        from wcmatch import glob

        pattern = "/".join(self.glob)
        patterns = [pattern] if _MAGIC.search(self.glob[-1]) else [pattern, f"{pattern}/**"]
        flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
        compiled = [re.compile(each) for each in glob.translate(patterns, flags=flags)[0]]
        return lambda path: any(each.match(path) for each in compiled)
