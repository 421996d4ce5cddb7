"""Tables of names, written as text."""

from typing import TypeVar

T = TypeVar("T")


def each(names: str, entry: T, prefix: str = "") -> dict[str, T]:
    """Returns rows for a table that give one entry to each of several space-separated names."""
    return {prefix + name: entry for name in names.split()}


def renamed(pairs: str) -> dict[str, str]:
    """Parses `Name=Equivalent` pairs. A lone name is its own equivalent."""
    return {name: other or name for name, _, other in (pair.partition("=") for pair in pairs.split())}
