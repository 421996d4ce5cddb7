"""YAML as a tree that keeps each value's text and line, so that `no` stays a name and errors can point."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from modelgate.core.errors import ConfigError, Location

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Span(NamedTuple):
    """Where a value stands in its file, as the parser's marks, which have a line and a column."""

    start: Any
    end: Any
    # Whether it is a list or a mapping without brackets, and where that one's last item stands.
    is_block: bool = False
    last_item: Span | None = None
    is_alias: bool = False
    # For a value in a mapping, where its key stands.
    key_start: Any = None
    key_end: Any = None


class Node(NamedTuple):
    value: str | list[Node] | dict[str, Node] | None
    # For a value in a mapping, the line of its key.
    location: Location
    quoted: bool = False
    # None for a node that was not parsed from text.
    span: Span | None = None

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def items(self) -> list[Node]:
        """The node's items as a list. A lone value counts as a list of one, and an empty value as none."""
        return self.value if isinstance(self.value, list) else [] if self.value is None else [self]

    @property
    def fields(self) -> dict[str, Node]:
        return self.value if isinstance(self.value, dict) else {}

    def with_field(self, key: str, value: str | list[Node]) -> Node:
        """Returns a copy of a mapping in which one key has another value."""
        return self._replace(value={**self.fields, key: Node(value, self.location)})

    def error(self, message: str) -> ConfigError:
        return ConfigError(self.location, message)

    def spelling(self) -> str:
        """Returns the value on one line, with each scalar as the user wrote it."""
        if isinstance(self.value, list):
            return f"[{', '.join(item.spelling() for item in self.value)}]"
        if isinstance(self.value, dict):
            return f"{{{', '.join(f'{key}: {item.spelling()}' for key, item in self.value.items())}}}"
        return "null" if self.value is None else self.value

    def data(self) -> Any:
        """Returns the value as plain data with YAML 1.2's types, as an editor that validates the file sees it."""
        if isinstance(self.value, list):
            return [item.data() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.data() for key, item in self.value.items()}
        if self.value is None or self.quoted:
            return self.value
        if self.value.lower() in ("true", "false"):
            return self.value.lower() == "true"
        return float(self.value) if _NUMBER.fullmatch(self.value) else self.value


def in_flow_style(node: Node) -> str:
    """Returns a value as one line of YAML, which is valid inside brackets too."""
    if isinstance(node.value, list):
        return f"[{', '.join(map(in_flow_style, node.value))}]"
    if isinstance(node.value, dict):
        return f"{{{', '.join(f'{quoted(key)}: {in_flow_style(item)}' for key, item in node.value.items())}}}"
    if node.value is None:
        return "null"
    is_amount = re.fullmatch(r"-?\d[\d_.]*(e[-+]?\d+)? ?[A-Za-z%]*", node.value) and not node.quoted
    return node.value if is_amount else quoted(node.value)


def quoted(text: str) -> str:
    """Returns a text as a YAML scalar, in quotes if it would otherwise be read as something else."""
    if re.fullmatch(r"(?!(?i:null|true|false|yes|no|on|off|y|n)$)[A-Za-z_][\w./-]*", text, re.ASCII):
        return text
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped) + '"'
