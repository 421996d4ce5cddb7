"""Results to text; nothing else prints.

A reporter is the module `reporters/<kind>/<format>.py` with a function `render(result) -> str`. Every kind has JSON.
"""

from __future__ import annotations

import importlib
import json
from pathlib import Path

from modelgate.results.base import Result


def formats(kind: str) -> list[str]:
    modules = {path.stem for path in Path(__file__).with_name(kind).glob("[!_]*.py")}
    return ["text", "json", *sorted(modules - {"text"})]


def render(result: Result, format_name: str) -> str:
    if format_name == "json":
        return json.dumps(result.to_dict(), indent=2) + "\n"
    rendered: str = importlib.import_module(f"{__name__}.{result.kind}.{format_name}").render(result)
    return rendered
