"""Models in JSON and text files, which only their first bytes tell from the others that fill a repository."""

import re
from collections.abc import Iterable, Sequence

from modelgate.core.errors import ReadError
from modelgate.formats.reader import EVERYDAY, WEB_PAGE, Layout, Reader, is_called_model
from modelgate.sources.tree import Tree

_HEAD = 256


class Everyday(Layout):
    everyday_suffixes = EVERYDAY

    def __init__(self, readers: Sequence[Reader]) -> None:
        self._start = b"|".join(reader.everyday_start for reader in readers if reader.everyday_start)

    def owner(self, tree: Tree, path: str) -> str | None:
        return path if path.lower().endswith(EVERYDAY) and tree.once(self._starts_as_a_model, path) else None

    def members(self, tree: Tree, main: str) -> Iterable[str]:
        return [main]

    def matches(self, head: bytes) -> bool:
        return re.match(self._start, head) is not None

    def _starts_as_a_model(self, tree: Tree, path: str) -> bool:
        try:
            head = tree.file(path).head(_HEAD)
        except ReadError:
            return False
        return bool(self.matches(head) or (b"<" in head and is_called_model(path) and re.match(WEB_PAGE, head)))
