"""The default pack, stored already parsed, so that a run with no config need not import a YAML parser.

That import is a tenth of a small check. `make generated` writes parsed_default.json.
"""

from typing import Any

from modelgate.config import packs
from modelgate.core import package
from modelgate.core.errors import Location
from modelgate.core.options.document import Node

FILE = f"<{packs.DEFAULT}>"


def load() -> Node:
    return _decoded(package.table("config/parsed_default.json"))


def encoded(node: Node) -> list[Any]:
    """Returns a YAML tree as JSON data, with each node as its value, its line and whether it was quoted."""
    value: Any = node.value
    if isinstance(value, list):
        value = [encoded(item) for item in value]
    elif isinstance(value, dict):
        value = {key: encoded(item) for key, item in value.items()}
    return [value, node.location.line, node.quoted]


def _decoded(stored: list[Any]) -> Node:
    value, line, quoted = stored
    if isinstance(value, list):
        value = [_decoded(item) for item in value]
    elif isinstance(value, dict):
        value = {key: _decoded(item) for key, item in value.items()}
    return Node(value, Location(FILE, line), quoted)
