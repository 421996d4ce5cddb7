"""JSON values to result types, by their type hints. The types, not the input, bound the recursion."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin

from modelgate.core.display import shorten
from modelgate.core.frozen import fields_of
from modelgate.core.results.fields import alternatives, fields
from modelgate.core.results.metrics import Metrics

T = TypeVar("T")
# Far above any real figure, and far below what a float can hold once figures are multiplied and divided.
_LARGEST = 10**100
_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", type(None): "null"}
_WORDS |= {list: "a list", dict: "an object"}
# An object that lacks a key which is not required, but without which it says nothing. It is left out.
_INCOMPLETE = object()


class MismatchError(Exception):
    """A value is not what its place calls for."""


def decode(record: type[T], document: Mapping[str, Any]) -> T:
    """Keys that the type does not have are passed over: a later release may have added them."""
    result: T = _record(record, document, "")
    return result


def _value(hint: Any, value: Any, where: str) -> Any:
    choices = _by_json_type(hint)
    if type(value) not in choices:
        raise MismatchError(f"{where} is {_WORDS[type(value)]}, not {' or '.join(map(_WORDS.__getitem__, choices))}")
    hint = choices[type(value)]
    if isinstance(value, list):
        items = (_value(get_args(hint)[0], item, f"{where}[{index}]") for index, item in enumerate(value))
        return tuple(item for item in items if item is not _INCOMPLETE)
    if isinstance(value, dict):
        return _record(hint, value, f"{where}.") if fields_of(hint) else _mapping(hint, value, where)
    if isinstance(value, int | float) and not abs(value) < _LARGEST:
        raise MismatchError(f"{where} is not a figure that a model can have")
    if get_origin(hint) is Literal and value not in get_args(hint):
        raise MismatchError(f"{where} is not one of {', '.join(get_args(hint))}")
    return value


def _mapping(hint: Any, value: Mapping[str, Any], where: str) -> Mapping[str, Any]:
    item_hint = int | None if hint is Metrics else get_args(hint)[1]
    items = {key: _value(item_hint, item, f"{where}.{shorten(key)}") for key, item in value.items()}
    kept = {key: item for key, item in items.items() if item is not _INCOMPLETE}
    return Metrics(kept) if hint is Metrics else kept


def _record(record: Any, value: Mapping[str, Any], prefix: str) -> Any:
    arguments, complete = {}, True
    for name, hint, required, has_default in fields(record):
        if name not in value and required:
            raise MismatchError(f"{prefix}{name} is missing")
        item = _value(hint, value[name], prefix + name) if name in value else _INCOMPLETE
        if name == "metric" and isinstance(item, str) and not re.fullmatch(r"[a-z0-9_]+", item):
            # Reporters use it as a title, among their own words.
            raise MismatchError(f"{prefix}{name} is not a metric's name")
        if item is not _INCOMPLETE:
            arguments[name] = item
        elif not has_default:
            arguments[name] = _blank(hint)
            complete = complete and arguments[name] is not _INCOMPLETE
    return record(**arguments) if complete else _INCOMPLETE


def _blank(hint: Any) -> Any:
    """There is no blank number: unknown is not zero."""
    if type(None) in alternatives(hint):
        return None
    return "" if hint is str else () if get_origin(hint) is tuple else _INCOMPLETE


@cache
def _by_json_type(hint: Any) -> Mapping[type, Any]:
    choices: dict[type, Any] = {}
    for each in alternatives(hint):
        if get_origin(each) is Literal:
            choices[str] = each
        elif get_origin(each) is tuple:
            choices[list] = each
        else:
            choices[each if each in _WORDS else dict] = each
    # JSON does not tell 1.0 from 1.
    return {int: float} | choices if float in choices else choices
