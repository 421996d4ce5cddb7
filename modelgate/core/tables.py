"""Tables of names, written as text."""

from typing import TypeVar

T = TypeVar("T")


def each(names: str, entry: T, prefix: str = "") -> dict[str, T]:
    """Returns a dict that maps each of several space-separated names, with `prefix` before it, to the same entry."""
    return {prefix + name: entry for name in names.split()}


def renamed(pairs: str) -> dict[str, str]:
    """Parses `Name=Equivalent` pairs. A lone name is its own equivalent."""
    return {name: other or name for name, _, other in (pair.partition("=") for pair in pairs.split())}
