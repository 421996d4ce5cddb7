"""The companion files of one model, each parsed once."""

import posixpath
from collections.abc import Iterable
from typing import Any

from modelgate.analysis.companions import json_of
from modelgate.core.errors import ReadError
from modelgate.core.memo import Memo
from modelgate.sources.files import File
from modelgate.sources.tree import Tree


class Folder:
    def __init__(self, tree: Tree, paths: Iterable[str]) -> None:
        self.tree, self.paths = tree, {posixpath.basename(path): path for path in paths}
        self._parsed = Memo()

    def file(self, name: str) -> File:
        return self.tree.file(self.paths[name])

    def json(self, name: str) -> dict[str, Any]:
        """Returns a companion's JSON object, which is empty if the file is not there. Raises ReadError."""
        return self._parsed.get(name, lambda: self._parse(name)) if name in self.paths else {}

    def _parse(self, name: str) -> dict[str, Any]:
        parsed = json_of(self.file(name))
        if not isinstance(parsed, dict):
            raise ReadError(self.paths[name], "it is not a JSON object", "Correct it, or restore it.")
        return parsed
