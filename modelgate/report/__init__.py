"""The reporters, which turn results into text. Nothing else prints.

A reporter is the module `report/<kind>/<format>.py` with a function `render(result) -> str`. Every kind has JSON.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from modelgate.core import package

if TYPE_CHECKING:
    from modelgate.core.results.base import Result

# A longer list has an item on each line, since Python's encoder is several times as slow when it indents.
_MOST_INDENTED = 1000


def formats(kind: str) -> list[str]:
    modules = set(package.stems(f"report/{kind}"))
    return ["text", "json", *sorted(modules - {"text"})]


def dump_json(document: object, indent: int | None = 2) -> str:
    """Returns JSON text that is safe to print in a CI log, where `##[` anywhere in a line is a command."""
    import json

    return json.dumps(document, indent=indent).replace("##[", "\\u0023#[").replace("##vso[", "\\u0023#vso[") + "\n"


def render(result: Result, format_name: str) -> str:
    return "".join(pieces(result, format_name))


def pieces(result: Result, format_name: str) -> Iterable[str]:
    """Returns a report as pieces of text, so that a large one need not be in memory at once."""
    if format_name == "json":
        return _json(result)
    return [importlib.import_module(f"{__name__}.{result.kind}.{format_name}").render(result)]


def _json(result: Result) -> Iterator[str]:
    from modelgate.core.results.base import plain

    for place, (key, value) in enumerate(result.members().items()):
        yield f'{"," if place else "{"}\n  "{key}": '
        if isinstance(value, tuple) and len(value) > _MOST_INDENTED:
            for at, item in enumerate(value):
                yield f"{',' if at else '['}\n    {dump_json(plain(item), None)[:-1]}"
            yield "\n  ]"
        else:
            yield dump_json(plain(value))[:-1].replace("\n", "\n  ")
    yield "\n}\n"
