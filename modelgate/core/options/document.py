"""YAML as a tree that keeps each value's text and line, so that `no` stays a name and errors can point."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from modelgate.core.errors import ConfigError, Location

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Node(NamedTuple):
    value: str | list[Node] | dict[str, Node] | None
    # For a value in a mapping, the line of its key.
    location: Location
    quoted: bool = False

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


def quoted(text: str) -> str:
    """Returns a text as a YAML scalar, in quotes if it would otherwise be read as something else."""
    if re.fullmatch(r"(?!(?i:null|true|false|yes|no|on|off|y|n)$)[A-Za-z_][\w./-]*", text, re.ASCII):
        return text
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped) + '"'
