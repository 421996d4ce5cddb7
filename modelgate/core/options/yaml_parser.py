"""This module parses YAML into a `Node` tree, within the limits on size and depth, and words its errors."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import yaml

from modelgate.core import limits
from modelgate.core.errors import ConfigError, Location
from modelgate.core.options.document import Node, Span

_NULL = ("", "~", "null", "Null", "NULL")
_MERGE = "<<"
_CHARACTERS_PER_VALUE = 32
_HINTS = {
    "alias": 'A value that starts with * needs quotes, as in "*.onnx".',
    "'\\t'": "Indent with spaces, not tabs.",
    "tab character": "Indent with spaces, not tabs.",
    "escape": "Inside double quotes a backslash starts an escape: use / in paths.",
    "cannot start any token": "Indent with spaces, not tabs, and put quotes around a value that starts with a sign.",
    "UTF-8": "Save the file as UTF-8.",
    "utf-8": "Save the file as UTF-8.",
}


def parse(content: bytes, file: str, most_nodes: int | None = None) -> Node:
    try:
        # Events, not `yaml.compose`: the C composer recurses without a limit.
        return _Builder(file, most_nodes or limits.CONFIG_NODES).build(
            yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        )
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        parts = (getattr(error, name, None) for name in ("context", "problem", "reason"))
        problem = ", ".join(filter(None, parts))
        hint = next((hint for sign, hint in _HINTS.items() if sign in str(error)), "")
        if not hint and "\xa0".encode() in content:
            hint = "It has no-break spaces, as text from a web page does. Replace them with plain ones."
        raise ConfigError(Location(file, mark.line + 1 if mark else 0), f"not valid YAML: {problem}. {hint}") from error


class _Open(NamedTuple):
    start: Any
    # Each with its depth.
    children: list[tuple[Node, int]]
    nodes_before: int


class _Builder:
    def __init__(self, file: str, most_nodes: int) -> None:
        self._file, self._most_nodes = file, most_nodes
        # With how many nodes each stands for, and its depth.
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._count = 0

    def build(self, events: Iterable[Any]) -> Node:
        stack = [_Open(None, [], 0)]
        for event in events:
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append(_Open(event, [], self._count))
            elif isinstance(event, yaml.CollectionEndEvent):
                closed = stack.pop()
                stack[-1].children.append(self._collection(closed, event))
            elif isinstance(event, yaml.ScalarEvent | yaml.AliasEvent):
                stack[-1].children.append(self._leaf(event))
            if len(stack) > limits.CONFIG_DEPTH or self._count > self._most_nodes:
                raise self._too_large(event)
        documents = [node for node, _ in stack[0].children if node.value is not None]
        if len(documents) > 1:
            raise documents[1].error("a second YAML document starts here. Remove the `---` above it.")
        return documents[0] if documents else Node(None, Location(self._file, 1))

    def _too_large(self, event: Any) -> ConfigError:
        bounds = f"{self._most_nodes:,} values and {limits.CONFIG_DEPTH} levels"
        return ConfigError(self._at(event), f"with its aliases expanded, this is over the limit of {bounds}.")

    def _at(self, event: Any) -> Location:
        return Location(self._file, event.start_mark.line + 1)

    def _leaf(self, event: Any) -> tuple[Node, int]:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ConfigError(self._at(event), f"no anchor &{event.anchor} comes before this. {_HINTS['alias']}")
            node, size, depth = self._anchors[event.anchor]
            self._count += size
            return node._replace(span=Span(event.start_mark, event.end_mark, is_alias=True)), depth
        if event.tag and not event.tag.startswith("tag:yaml.org,"):
            raise ConfigError(self._at(event), f"YAML takes `{event.tag}` for a tag. Put the value in quotes.")
        is_text = bool(event.style or event.tag)
        value = None if event.value in _NULL and not is_text else event.value
        node = Node(value, self._at(event), is_text, Span(event.start_mark, event.end_mark))
        return self._finish(node, event.anchor, self._count, 1)

    def _finish(self, node: Node, anchor: str | None, nodes_before: int, depth: int) -> tuple[Node, int]:
        # A long text counts as several values: an alias repeats all of it.
        self._count += 1 + len(node.text) // _CHARACTERS_PER_VALUE
        if anchor:
            self._anchors[anchor] = node, self._count - nodes_before, depth
        return node, depth

    def _collection(self, closed: _Open, end: Any) -> tuple[Node, int]:
        children = [child for child, _ in closed.children]
        depth = 1 + max((below for _, below in closed.children), default=0)
        is_list = isinstance(closed.start, yaml.SequenceStartEvent)
        span = Span(closed.start.start_mark, end.end_mark)
        if not closed.start.flow_style and (last := children[-1].span if is_list else _keyed(*children[-2:])):
            # The parser's own mark lies past the comments that follow.
            span = Span(closed.start.start_mark, last.end, is_block=True, last_item=last)
        node = Node(children if is_list else _mapping(children), self._at(closed.start), span=span)
        if depth > limits.CONFIG_DEPTH:
            raise self._too_large(closed.start)
        return self._finish(node, closed.start.anchor, closed.nodes_before, depth)


def _keyed(key: Node, value: Node) -> Span | None:
    """Returns the span of a mapping's value, with the place of its key."""
    return key.span and value.span and value.span._replace(key_start=key.span.start, key_end=key.span.end)


def _mapping(children: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise key.error("a key must be text. Put it in quotes.")
        if key.value == _MERGE and not key.quoted:
            if not all(isinstance(source.value, dict) for source in value.items):
                raise key.error("`<<` merges a mapping, or a list of them.")
            merged = {name: node for source in reversed(value.items) for name, node in source.fields.items()} | merged
        elif key.value in own:
            first = own[key.value].location.line
            raise key.error(f"duplicate key: `{key.value}` is given twice, here and on line {first}. Keep one.")
        else:
            own[key.value] = value._replace(location=key.location, span=_keyed(key, value))
    return merged | own
