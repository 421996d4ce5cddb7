"""The companion files of one model, each parsed once."""

import json
import posixpath
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from modelgate.analysis.companions import json_in, text_of
from modelgate.core.description import Mismatch, Part
from modelgate.core.errors import ReadError
from modelgate.core.memo import Memo
from modelgate.core.secrets import has_secret, masked
from modelgate.releases import defaults
from modelgate.releases.hub.files import MORE_TEMPLATES, VOCABULARIES
from modelgate.sources import content
from modelgate.sources.files import File
from modelgate.sources.paths import parent, relative
from modelgate.sources.tree import Tree

T = TypeVar("T")
# These hold tokens, and no settings.
TOKEN_FILES = (*VOCABULARIES, "added_tokens.json", "merges.txt")


class Folder:
    def __init__(self, tree: Tree, paths: Iterable[str], root: str | None = None, prefix: str = "") -> None:
        """Names each file by its path from `root`, or else by its own name. Its part's name has `prefix` too."""
        self.tree, self.prefix = tree, prefix
        self.paths = {_name(path, root): path for path in paths}
        self._known = Memo()

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """Returns what `work` returned for this key, or raises its ReadError again."""
        return self._known.get(key, work)

    def file(self, name: str) -> File:
        return self.tree.file(self.paths[name])

    def text(self, name: str) -> str:
        return self.once(("text", name), lambda: text_of(self.file(name)))

    def parsed(self, name: str) -> Any:
        return self.once(("json", name), lambda: json_in(self.paths[name], self.text(name)))

    def json(self, name: str) -> dict[str, Any]:
        """Returns a companion's JSON object, which is empty if the file is not there. Raises ReadError."""
        parsed = self.parsed(name) if name in self.paths else {}
        if not isinstance(parsed, dict):
            raise ReadError(self.paths[name], "it is not a JSON object", "Correct it, or restore it.")
        return parsed

    def json_or_empty(self, name: str) -> dict[str, Any]:
        """Returns a companion's JSON object, or nothing for a damaged file, which `config-mismatch` reports."""
        with suppress(ReadError):
            return self.json(name)
        return {}

    def part(self, name: str, *, is_needed: bool = False) -> Part:
        """Returns a file as a part of the contract. The description's settings are taken to cover its keys."""
        keys = {key: masked(text, key) for key, text in self._keys(name)}
        digest = content.of_text_file(self.tree.stored(self.paths[name]))
        is_damaged = name not in TOKEN_FILES and name != "modules.json" and bool(self.failures([name]))
        return Part(digest, keys, is_companion=True, is_needed=is_needed, has_settings=True, is_damaged=is_damaged)

    def secrets(self) -> Iterator[str]:
        """Yields the files, or the keys in them, that hold a token or a password."""
        for name in sorted(name for name in self.paths if name not in TOKEN_FILES):
            with suppress(ReadError):
                if has_secret(self.text(name)):
                    where = self.prefix + name
                    yield from [f"{where} {key}" for key, text in self._keys(name) if has_secret(text, key)] or [where]

    def failures(self, names: Iterable[str]) -> dict[str, ReadError]:
        """Returns, by path, why each of these files is not the JSON object or the text that it should be."""
        found = {}
        for name in names:
            try:
                if name.endswith(".json"):
                    self.json(name)
                elif name.endswith(".jinja"):
                    self.text(name)
            except ReadError as error:
                found[error.path] = error
        return found

    def _keys(self, name: str) -> Iterator[tuple[str, str]]:
        stored = self.json_or_empty(name) if name.endswith(".json") and name not in TOKEN_FILES else {}
        # These are compared as labels.
        settings = {key: value for key, value in stored.items() if key not in ("id2label", "label2id")}
        return ((key, json.dumps(value, ensure_ascii=False)) for key, value in defaults.flattened(settings))


def _name(path: str, root: str | None) -> str:
    if root is not None:
        return relative(path, root) or path
    name = posixpath.basename(path)
    return f"{MORE_TEMPLATES}/{name}" if posixpath.basename(parent(path)) == MORE_TEMPLATES else name


def unreadable(failures: Mapping[str, ReadError]) -> Iterator[Mismatch]:
    for path, failure in failures.items():
        yield Mismatch.of_unreadable(posixpath.basename(path), path, failure)
