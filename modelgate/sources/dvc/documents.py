"""This module reads DVC's YAML files."""

from modelgate.core import limits
from modelgate.core.options import yaml_parser
from modelgate.core.options.document import Node
from modelgate.sources.tree import Tree


def load(tree: Tree, path: str) -> Node:
    file = tree.file(path)
    limits.require_within(path, "bytes", file.size, limits.DVC_POINTER_BYTES)
    # Without aliases, a file has fewer values than bytes.
    return yaml_parser.parse(file.head(file.size), path, limits.CONFIG_NODES + file.size)


def at(node: Node, *keys: str) -> Node:
    """Returns the value under a path of keys, or an empty one."""
    for key in keys:
        node = node.fields.get(key) or Node(None, node.location)
    return node
