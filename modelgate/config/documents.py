"""The YAML of configs and packs, parsed once, and what can be told from it without loading any rule."""

import os
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from modelgate.config import packs, parsed_default
from modelgate.core import limits
from modelgate.core.errors import ConfigError, Location, ReadError
from modelgate.core.memo import Memo
from modelgate.core.options.document import Node
from modelgate.sources.files import MemoryFile
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree


class Inline(str):
    """A config that a program gave as a mapping, in place of its path. Its paths start at the current folder."""

    content: bytes

    @classmethod
    def of(cls, mapping: Mapping[str, Any]) -> "Inline":
        import json

        self = cls("(config)")
        try:
            plain = json.dumps(dict(mapping), indent=1, ensure_ascii=False, default=_as_json)
        except (TypeError, ValueError) as error:
            raise ConfigError(Location(str(self), 0), f"it holds what no config file could ({error}).") from error
        self.content = plain.encode("utf-8", "replace")
        return self


def _as_json(value: Any) -> Any:
    # `yaml.safe_load` gives a waiver's `until` as a date.
    if isinstance(value, date):
        return value.isoformat()
    return dict(value) if isinstance(value, Mapping) else os.fspath(value)


class Documents:
    def __init__(self, tree: Tree) -> None:
        self.tree, self._parsed = tree, Memo()

    def parse(self, path: str) -> Node:
        """Returns the YAML of a file, of an `Inline` config or of the pack `<name>`. Raises ConfigError."""
        return self._parsed.get(path, lambda: self._parse(path))

    def may_name(self, config: str, path: str) -> bool:
        """Says, without loading its rules, whether a config might refer to a file.

        It might if any of its text has the file's suffix, or if it uses `opaque` or a pack of the user's own.
        """
        nodes = list(_walk("", self.parse(config)))
        has_own_pack = any(key == "extends" and node.text not in packs.names() for key, node in nodes)
        return has_own_pack or any(key == "opaque" or suffix(path) in node.text.lower() for key, node in nodes)

    def _parse(self, path: str) -> Node:
        if path == parsed_default.FILE:
            return parsed_default.load()
        from modelgate.core.options import yaml_parser

        try:
            content = path.content if isinstance(path, Inline) else packs.content_of(path)
            file = self.tree.file(path) if content is None else MemoryFile(path, content)
            if file.size > limits.CONFIG_BYTES:
                cause = f"at {file.size:,} bytes it is over the limit of {limits.CONFIG_BYTES:,}."
                raise ConfigError(Location(path, 0), cause)
            # The slice is a plain `str`, which a result can hold.
            return yaml_parser.parse(file.head(file.size), path[:])
        except ReadError as error:
            raise ConfigError(Location(error.path, 0), f"{error.cause}. {error.remedy}") from error


def _walk(key: str, node: Node) -> Iterator[tuple[str, Node]]:
    """Yields each scalar of a document, after the key that it stands under."""
    if isinstance(node.value, str):
        yield key, node
    if isinstance(node.value, list):
        for item in node.value:
            yield from _walk(key, item)
    for name, value in node.fields.items():
        yield from _walk(name, value)
