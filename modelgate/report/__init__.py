"""The reporters, which turn results into text. Nothing else prints.

A reporter is the module `report/<kind>/<format>.py` with a function `render(result) -> str`. Every kind has JSON.
"""

from __future__ import annotations

import importlib
import re
from typing import TYPE_CHECKING

from modelgate.core import package

if TYPE_CHECKING:
    from modelgate.core.results.base import Result


def formats(kind: str) -> list[str]:
    modules = set(package.stems(f"report/{kind}"))
    return ["text", "json", *sorted(modules - {"text"})]


def dump_json(document: object) -> str:
    """Returns JSON text that is safe to print in a CI log, where `##[` anywhere in a line is a command."""
    import json

    return re.sub(r"#(?=#(vso)?\[)", r"\\u0023", json.dumps(document, indent=2)) + "\n"


def render(result: Result, format_name: str) -> str:
    if format_name == "json":
        return dump_json(result.to_dict())
    rendered: str = importlib.import_module(f"{__name__}.{result.kind}.{format_name}").render(result)
    return rendered
