"""This module edits a config's text, and leaves every character that it does not change as it was.

PyYAML's parser says where each value stands, and only those spans are rewritten. Loading the whole document and
writing it out again would re-indent it, and lose the comments that follow a removed line.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import yaml

from modelgate.core.errors import ModelgateError
from modelgate.core.options import yaml_parser
from modelgate.core.options.document import Node, Span, in_flow_style

_BOM = "\ufeff"
# What YAML's parser counts as the end of a line.
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_ANCHOR = re.compile(r"(&\S+\s+)?")


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


class Addition(NamedTuple):
    """A new item of a list, or a new key and value of a mapping, in both of YAML's styles."""

    lines: Sequence[str]
    flow: str

    @classmethod
    def of(cls, text: str) -> "Addition":
        return cls([text], text)


class Editor:
    """Collects edits to the nodes under `root`. Every edit refers to the text as it was read."""

    def __init__(self, file: str, content: bytes) -> None:
        self.file, self.root = file, yaml_parser.parse(content, file)
        self._encoding = yaml.reader.Reader(content).encoding or "utf-8"
        text = content.decode(self._encoding)
        self._bom, self.text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
        self._line_starts = [0, *(found.end() for found in _LINE_BREAK.finditer(self.text))]
        self._newline = found[0] if (found := re.search("\r\n?|\n", self.text)) else "\n"
        # Every line has a break while it is edited, and the last loses it again if it had none.
        self._lacks_last_break = bool(self.text) and not self.text.endswith(("\n", "\r"))
        self.text += self._newline * self._lacks_last_break
        self._splices: list[_Splice] = []

    def edited(self) -> bytes:
        """Returns the file's content with all the edits, in its own encoding."""
        pieces, position = [self._bom], 0
        for start, end, text in sorted(dict.fromkeys(self._splices), key=lambda splice: splice[:2]):
            if start < position:
                raise ModelgateError(f"{self.file}: not edited, since two edits would overlap. Edit it by hand.")
            pieces += [self.text[position:start], text.replace("\n", self._newline)]
            position = end
        edited = "".join([*pieces, self.text[position:]])
        return edited.removesuffix(self._newline * self._lacks_last_break).encode(self._encoding)

    def replace(self, node: Node, text: str) -> None:
        """Replaces a value with YAML text of one line."""
        span = _span(node)
        start, end = self._offset(span.start), self._offset(span.end)
        if span.key_end and (span.is_block or start == end):
            self._splices.append(_Splice(self._offset(span.key_end), end, f": {text}"))
            return
        anchor = _ANCHOR.match(self.text, start, end)
        start = anchor.end() if anchor else start
        quote = self.text[start : start + 1]
        if quote in ("'", '"') and not re.search(r"""['"\\\[{]""", text):
            text = f"{quote}{text}{quote}"
        self._splices.append(_Splice(start, end, text))

    def update(self, node: Node, wanted: Node) -> None:
        """Gives a node the value of `wanted`, by changing only the parts that differ."""
        if node.spelling() == wanted.spelling():
            return
        if _span(node).is_alias:
            self.replace(node, in_flow_style(wanted))
        elif node.fields and node.fields.keys() == wanted.fields.keys():
            for key, value in node.fields.items():
                self.update(value, wanted.fields[key])
        elif isinstance(node.value, list) and isinstance(wanted.value, list) and node.value and wanted.value:
            self._update_items(node, wanted.value)
        else:
            self.replace(node, in_flow_style(wanted))

    def _update_items(self, node: Node, wanted: list[Node]) -> None:
        spellings = {item.spelling() for item in wanted}
        outdated = [item for item in node.items if item.spelling() not in spellings]
        removed = outdated[::-1][: max(len(node.items) - len(wanted), 0)]
        gone = set(map(id, removed))
        kept = [item for item in node.items if id(item) not in gone]
        for item, value in zip(kept, wanted, strict=False):
            self.update(item, value)
        added = [Addition.of(in_flow_style(item)) for item in wanted[len(kept) :]]
        self.revise(node, removed=[*removed, *kept[len(wanted) :]], added=added)

    def revise(self, collection: Node, *, removed: Sequence[Node] = (), added: Sequence[Addition] = ()) -> None:
        """Removes items from a list or a mapping, and adds others at its end."""
        if collection.value is None:
            lines = "".join(f"{line}\n" for addition in added for line in addition.lines)
            self._insert_lines(len(self.text), lines)
        elif _span(collection).is_alias:
            raise ModelgateError(
                f"{collection.location}: not edited, since this is an alias. Write its value out here."
            )
        elif _span(collection).is_block:
            self._revise_block(collection, removed, added)
        else:
            self._revise_flow(collection, removed, added)

    def revise_under(self, key: str, *, removed: Sequence[Node] = (), added: Sequence[Addition] = ()) -> None:
        """Revises the top-level `models` list or `accept` mapping. The key comes and goes with its items."""
        node, is_list = self.root.fields.get(key), key == "models"
        if not (removed or added):
            return
        if node and node.value and (added or len(removed) < len(_children(node))):
            self.revise(node, removed=removed, added=added)
            return
        lines = [f"  {line}" for addition in added for line in _marked(addition.lines, is_list)]
        items = ", ".join(addition.flow for addition in added)
        whole = Addition([f"{key}:", *lines], f"{key}: [{items}]" if is_list else f"{key}: {{{items}}}")
        self.revise(self.root, removed=[node] if node else [], added=[whole] if added else [])

    def _revise_block(self, collection: Node, removed: Sequence[Node], added: Sequence[Addition]) -> None:
        is_list = isinstance(collection.value, list)
        for item in removed:
            start = self._line_start(self._item_start(item, is_list))
            self._splices.append(_Splice(start, self._line_end(self._offset(_span(item).end)), ""))
        if added:
            last = _span(collection).last_item or _span(collection)
            start = self._item_start(collection._replace(span=last), is_list)
            indent = " " * (start - self._line_start(start))
            lines = (f"{indent}{line}\n" for addition in added for line in _marked(addition.lines, is_list))
            self._insert_lines(self._line_end(self._offset(last.end)), "".join(lines))

    def _revise_flow(self, collection: Node, removed: Sequence[Node], added: Sequence[Addition]) -> None:
        items, gone = _children(collection), set(map(id, removed))
        starts = [self._item_start(item, has_dash=False) for item in items]
        ends = [self._offset(_span(item).end) for item in items]
        kept = [index for index, item in enumerate(items) if id(item) not in gone]
        new = [addition.flow for addition in added]
        if kept:
            inner = (index for index in range(kept[-1]) if id(items[index]) in gone)
            self._splices += (_Splice(starts[index], starts[index + 1], "") for index in inner)
            self._splices.append(_Splice(ends[kept[-1]], ends[-1], "".join(f", {text}" for text in new)))
        else:
            closing = self._offset(_span(collection).end) - 1
            self._splices.append(_Splice(starts[0] if items else closing, closing, ", ".join(new)))

    def _insert_lines(self, position: int, lines: str) -> None:
        self._splices.append(_Splice(position, position, lines))

    def _item_start(self, item: Node, has_dash: bool) -> int:
        span = _span(item)
        start = self._offset(span.key_start or span.start)
        if has_dash:
            return self.text.rindex("-", 0, start)
        # A key may be spelt out as `? key`.
        before = self.text[self._line_start(start) : start] if span.key_start else ""
        return self.text.rindex("?", 0, start) if before.strip(" -") == "?" else start

    def _line_end(self, position: int) -> int:
        """Returns where the next line starts. A block scalar already ends there."""
        line = bisect_left(self._line_starts, position)
        return self._line_starts[line] if line < len(self._line_starts) else len(self.text)

    def _line_start(self, position: int) -> int:
        return self._line_starts[bisect_right(self._line_starts, position) - 1]

    def _offset(self, mark: Any) -> int:
        # Where the last line has no break, the parser puts the end of the text on a line of its own.
        if mark.line >= len(self._line_starts):
            return len(self.text)
        return int(self._line_starts[mark.line] + mark.column)


def _span(node: Node) -> Span:
    assert node.span is not None
    return node.span


def _children(collection: Node) -> list[Node]:
    return collection.value if isinstance(collection.value, list) else list(collection.fields.values())


def _marked(lines: Sequence[str], is_list_item: bool) -> list[str]:
    return [f"- {lines[0]}", *(f"  {line}" for line in lines[1:])] if is_list_item else list(lines)
