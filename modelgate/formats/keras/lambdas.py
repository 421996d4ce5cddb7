"""Finds the compiled code of Lambda layers, which holds the path of its source file. The code is never loaded."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

_SOURCE = re.compile(rb"(?:/|[A-Za-z]:\\)[^\x00-\x1f]{1,512}?\.(?:py|ipynb)")


def stored_code(architecture: Any) -> Iterator[tuple[str, str]]:
    """Yields each piece of compiled code in a model's config, in base64, after the name of its layer."""
    pending = [("", architecture)]
    for layer, value in pending:
        match value:
            case {"class_name": "__lambda__", "config": {"code": str() as code} | {"value": [str() as code, *_]}}:
                yield layer, code
            case {"function": [str() as code, *_] | {"items": [str() as code, *_]}}:
                yield str(value.get("name", layer)), code
            case dict():
                name = value.get("name")
                pending += ((name if isinstance(name, str) else layer, inner) for inner in value.values())
            case list():
                pending += ((layer, inner) for inner in value)


def source_files(codes: Iterable[str]) -> list[str]:
    found: set[str] = set()
    for code in codes:
        with suppress(ValueError):
            found.update(path.decode(errors="replace") for path in _SOURCE.findall(base64.b64decode(code)))
    return sorted(found)
