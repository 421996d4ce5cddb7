"""The companions of one model, each parsed once."""

import posixpath
from collections.abc import Iterable
from typing import Any

from modelgate.analysis.companions import json_of
from modelgate.core.errors import ReadError
from modelgate.sources.files import File
from modelgate.sources.tree import Tree


class Folder:
    def __init__(self, tree: Tree, paths: Iterable[str]) -> None:
        self.tree, self.paths = tree, {posixpath.basename(path): path for path in paths}
        self._parsed: dict[str, dict[str, Any] | ReadError] = {}

    def file(self, name: str) -> File:
        return self.tree.file(self.paths[name])

    def json(self, name: str) -> dict[str, Any]:
        """A file that is not there is empty. Raises ReadError."""
        if name not in self._parsed:
            try:
                parsed = json_of(self.file(name)) if name in self.paths else {}
                if not isinstance(parsed, dict):
                    raise ReadError(self.paths[name], "it is not a JSON object", "Correct it, or restore it.")
                self._parsed[name] = parsed
            except ReadError as error:
                self._parsed[name] = error
        if isinstance(found := self._parsed[name], ReadError):
            raise found
        return found
