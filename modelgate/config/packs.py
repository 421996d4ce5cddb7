"""The packs that ship with modelgate."""

from functools import cache
from pathlib import Path

import modelgate_rules

DEFAULT = "recommended"
_FOLDER = Path(modelgate_rules.__file__).parent


@cache
def names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def content(name: str) -> bytes:
    return (_FOLDER / f"{name}.yaml").read_bytes()


def summary(name: str) -> str:
    """A pack's first line is a comment that says what it is for."""
    return content(name).decode().partition("\n")[0].lstrip("# ")
