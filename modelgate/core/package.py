"""The files that ship with modelgate. `importlib.resources` and `pathlib` take longer to import than a check to run."""

import os
from typing import Any

_ROOT = os.path.dirname(os.path.dirname(__file__))


def content(path: str) -> bytes:
    """Returns the bytes of a file, by an absolute path or one that starts at the package."""
    with open(os.path.join(_ROOT, path), "rb") as stream:
        return stream.read()


def table(path: str) -> Any:
    import json

    return json.loads(content(path))


def stems(folder: str, ending: str = ".py") -> list[str]:
    """Returns the names, without `ending`, of the files in a package folder that do not start with an underscore."""
    names = (name for name in os.listdir(os.path.join(_ROOT, folder)) if name.endswith(ending) and name[0] != "_")
    return sorted(name.removesuffix(ending) for name in names)
