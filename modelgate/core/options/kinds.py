"""The types that an option can have. Each gives its JSON Schema, and turns a node that passed it into a value."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from modelgate.core import units
from modelgate.core.options import amounts
from modelgate.core.options.document import Node
from modelgate.core.options.looser import Looser, if_changed, if_raised, if_switched, if_turned_on

Schema = dict[str, Any]
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Kind(NamedTuple):
    # For the docs, and for errors: "a count".
    title: str
    schema: Schema
    parse: Callable[[Node], Any]
    looser: Looser = if_changed

    def looser_by(self, looser: Looser) -> Kind:
        return self._replace(looser=looser)


class Option(NamedTuple):
    name: str
    kind: Kind
    help: str
    required: bool = False
    default: Any = None


def scalar(title: str, convert: Callable[[str], Any], **schema: Any) -> Kind:
    """Declares an option type that takes one value. `convert` parses it, or raises ValueError with what to say."""

    def parse(node: Node) -> Any:
        try:
            return convert(node.text)
        except ValueError as error:
            raise node.error(f"{error}.") from error

    return Kind(title, {"title": title, "type": ["string", "number", "boolean"], **schema}, parse)


def maximum_in(unit: units.Unit) -> Kind:
    return scalar(f"{unit.title}, such as {unit.examples[0]}", unit.parse).looser_by(if_raised)


def choice(*names: str) -> Kind:
    return Kind(f"one of {', '.join(names)}", {"enum": list(names)}, lambda node: node.text)


def list_of(item: Kind, title: str | None = None) -> Kind:
    schema = {"if": {"type": "array"}, "then": {"items": item.schema}, "else": item.schema}
    return Kind(title or f"a list, each {item.title}", schema, lambda node: tuple(map(item.parse, node.items)))


def map_of(item: Kind, title: str) -> Kind:
    """Declares an option type that is a mapping from any keys to values of one type."""
    schema = {"title": title, "type": "object", "additionalProperties": item.schema}
    return Kind(title, schema, lambda node: {key: item.parse(value) for key, value in node.fields.items()})


def record(title: str, options: Sequence[Option], build: Callable[..., Any], shorthand: str | None = None) -> Kind:
    """Declares an option type that is a mapping of the given options, parsed by `build(location, **values)`.

    A lone value stands for the key `shorthand`.
    """
    schema = mapping_schema(title, options)
    if required := [option.name for option in options if option.required]:
        schema["required"] = required

    def parse(node: Node) -> Any:
        given = node.fields if isinstance(node.value, dict) or not shorthand else {shorthand: node}
        values = parse_options(options, given)
        if missing := [name for name in required if name not in values]:
            raise node.error(f"{title} needs `{missing[0]}`.")
        return build(node.location, **as_arguments(options, values))

    if shorthand:
        lone = next(option.kind.schema for option in options if option.name == shorthand)
        return Kind(title, {"if": {"type": "object"}, "then": schema, "else": lone}, parse)
    return Kind(title, schema, parse)


def mapping_schema(title: str, options: Sequence[Option]) -> Schema:
    properties = {option.name: {"description": option.help, **or_empty(option.kind.schema)} for option in options}
    return {"title": title, "type": "object", "properties": properties, "additionalProperties": False}


def or_empty(schema: Schema) -> Schema:
    """Returns a schema that also allows null, since a key with nothing after it counts as absent."""
    return {"if": {"type": "null"}, "else": schema}


def parse_options(options: Sequence[Option], given: Mapping[str, Node]) -> dict[str, Any]:
    nodes = ((option, given.get(option.name)) for option in options)
    return {option.name: option.kind.parse(node) for option, node in nodes if node and node.value is not None}


def as_arguments(options: Sequence[Option], values: Mapping[str, Any]) -> dict[str, Any]:
    return {option.name.replace("-", "_"): values.get(option.name, option.default) for option in options}


def _flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError(f"`{text}` is neither true nor false")
    return _FLAGS[text.lower()]


def _matching(pattern: str, what: str, convert: Callable[[str], Any]) -> Kind:
    def checked(text: str) -> Any:
        if not re.fullmatch(pattern, text.strip()):
            raise ValueError(f"`{text}` is not {what}")
        return convert(text)

    return scalar(what, checked)


def _part(text: str) -> float:
    if (share := amounts.share(text)) > 1:
        raise ValueError(f"`{text}` is more than all. Write a share up to 100%")
    return share


def _dimension(node: Node) -> int | str | None:
    if node.value is None or node.text in ("?", "-1", "None"):
        return None
    if node.text == "*":
        return "*"
    if re.fullmatch(r"\d{1,19}", node.text):
        return int(node.text)
    if re.match(r"[-+]?[\d.]+($|[,x ])", node.text):
        raise node.error(f'`{node.text}` is not a size. Write a shape like [null, 224, 224, "*"].')
    # A named size is a dynamic one.
    return None


TEXT = scalar("text", str)
FLAG = scalar("true or false", _flag).looser_by(if_switched)
PERMISSION = FLAG.looser_by(if_turned_on)
COUNT, BYTES = maximum_in(units.COUNT), maximum_in(units.BYTES)
SHARE = scalar("a share, such as 5%", amounts.share).looser_by(if_raised)
PART = scalar(SHARE.title, _part).looser_by(if_raised)
INTEGER = _matching(r"[-+]?\d{1,19}", "a whole number", int).looser_by(if_raised)
NUMBER = _matching(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?", "a number", lambda text: float(text.replace("_", "")))
NAME_GLOBS = list_of(TEXT, "a list of name globs")
# Parsed to sizes, None for a dynamic one and "*" for either.
SHAPE = list_of(
    Kind("a size", {"title": 'a size, null or "*"', "type": ["string", "number", "null"]}, _dimension),
    'a shape, such as [null, 224, 224, "*"]',
)
