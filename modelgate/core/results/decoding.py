"""Converts JSON values to result types, by their type hints. The types, not the input, bound the recursion."""

import re
from collections.abc import Mapping
from dataclasses import MISSING
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin

from modelgate.core.display import shorten
from modelgate.core.results.fields import alternatives, fields, is_record
from modelgate.core.results.metrics import Metrics

T = TypeVar("T")
# Far above any real figure, and far below what a float can hold once figures are multiplied and divided.
_LARGEST = 10**100
_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", type(None): "null"}
_WORDS |= {list: "a list", dict: "an object"}


class MismatchError(Exception):
    """A JSON value does not have the type that its field declares."""


def decode(record: type[T], document: Mapping[str, Any]) -> tuple[T, list[str]]:
    """Returns a document as a record, and the missing keys for which an object had to be left out.

    Unknown keys are ignored, since a later release may have added them.
    """
    decoder = _Decoder()
    return decoder.record(record, document, ""), decoder.missing


class _Decoder:
    """Gives `MISSING` for an object that lacks a key which the schema does not require, and which has no blank."""

    def __init__(self) -> None:
        self.missing: list[str] = []

    def record(self, record: Any, value: Mapping[str, Any], prefix: str) -> Any:
        arguments = {}
        for name, hint, required, default in fields(record):
            if name not in value and required:
                raise MismatchError(f"{prefix}{name} is missing")
            item = self._value(hint, value[name], prefix + name) if name in value else MISSING
            if name == "metric" and isinstance(item, str) and not re.fullmatch(r"[a-z0-9_]+", item):
                # Reporters use it as a title, among their own words.
                raise MismatchError(f"{prefix}{name} is not a metric's name")
            if item is not MISSING or default is MISSING:
                arguments[name] = _blank(hint) if item is MISSING else item
        absent = [prefix + name for name, item in arguments.items() if item is MISSING]
        self.missing += absent[:1]
        return MISSING if absent else record(**arguments)

    def _value(self, hint: Any, value: Any, where: str) -> Any:
        choices = _by_json_type(hint)
        if type(value) not in choices:
            raise MismatchError(
                f"{where} is {_WORDS[type(value)]}, not {' or '.join(map(_WORDS.__getitem__, choices))}"
            )
        hint = choices[type(value)]
        if isinstance(value, list):
            items = (self._value(get_args(hint)[0], item, f"{where}[{index}]") for index, item in enumerate(value))
            return tuple(item for item in items if item is not MISSING)
        if isinstance(value, dict):
            return self.record(hint, value, f"{where}.") if is_record(hint) else self._mapping(hint, value, where)
        if isinstance(value, int | float) and not abs(value) < _LARGEST:
            raise MismatchError(f"{where} is not a figure that a model can have")
        if get_origin(hint) is Literal and value not in get_args(hint):
            raise MismatchError(f"{where} is not one of {', '.join(get_args(hint))}")
        return value

    def _mapping(self, hint: Any, value: Mapping[str, Any], where: str) -> Mapping[str, Any]:
        item_hint = float | None if hint is Metrics else get_args(hint)[1]
        items = {key: self._value(item_hint, item, f"{where}.{shorten(key)}") for key, item in value.items()}
        kept = {key: item for key, item in items.items() if item is not MISSING}
        return Metrics(kept) if hint is Metrics else kept


def _blank(hint: Any) -> Any:
    """Returns the empty value of a type. A number has none, because unknown is not zero."""
    if type(None) in alternatives(hint):
        return None
    return "" if hint is str else () if get_origin(hint) is tuple else MISSING


@cache
def _by_json_type(hint: Any) -> Mapping[type, Any]:
    choices: dict[type, Any] = {}
    for alternative in alternatives(hint):
        if get_origin(alternative) is Literal:
            choices[str] = alternative
        elif get_origin(alternative) is tuple:
            choices[list] = alternative
        else:
            choices[alternative if alternative in _WORDS else dict] = alternative
    # JSON does not tell 1.0 from 1.
    return {int: float} | choices if float in choices else choices
