"""A Lambda layer stores its compiled code, and with it the path of the source file. The code is never loaded."""

import base64
import re
from typing import Any

_SOURCE = re.compile(rb"(?:/|[A-Za-z]:\\)[^\x00-\x1f]{1,512}?\.(?:py|ipynb)")


def source_files(architecture: Any) -> list[str]:
    found: set[str] = set()
    pending = [architecture]
    for value in pending:
        match value:
            case {"class_name": "__lambda__", "config": {"code": str() as code} | {"value": [str() as code, *_]}} | {
                "function": [str() as code, *_] | {"items": [str() as code, *_]}
            }:
                try:
                    found.update(path.decode(errors="replace") for path in _SOURCE.findall(base64.b64decode(code)))
                except ValueError:
                    continue
            case dict():
                pending += value.values()
            case list():
                pending += value
    return sorted(found)
