"""Results to text; nothing else prints.

A reporter is the module `reporters/<kind>/<format>.py` with a function `render(result) -> str`. Every kind has JSON.
"""

import importlib
import json
import re
from pathlib import Path

from modelgate.core.results.base import Result


def formats(kind: str) -> list[str]:
    modules = {path.stem for path in Path(__file__).with_name(kind).glob("[!_]*.py")}
    return ["text", "json", *sorted(modules - {"text"})]


def dump_json(document: object) -> str:
    """Safe to print in a CI log, where `##[` anywhere in a line is a command."""
    return re.sub(r"#(?=#(vso)?\[)", r"\\u0023", json.dumps(document, indent=2)) + "\n"


def render(result: Result, format_name: str) -> str:
    if format_name == "json":
        return dump_json(result.to_dict())
    rendered: str = importlib.import_module(f"{__name__}.{result.kind}.{format_name}").render(result)
    return rendered
