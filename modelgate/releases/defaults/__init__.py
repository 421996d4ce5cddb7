"""What the libraries take for a key that a config leaves out. `scripts/update_defaults.py` writes the tables."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from modelgate.core import package

_DEEPEST_KEY = 6


@cache
def table(name: str) -> Mapping[str, Any]:
    """Returns one of the tables in this folder, which has an entry for each class of a library."""
    loaded: Mapping[str, Any] = package.table(f"releases/defaults/{name}.json")
    return loaded


def entry(name: str, class_name: object) -> Mapping[str, Any]:
    """Returns what a table knows of a class, which is nothing for a class that it lacks."""
    found: Mapping[str, Any] = table(name).get(str(class_name), {})
    return found


def flattened(stored: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yields each value of a nested JSON object with its dotted key."""
    for key, value in stored.items():
        if value and isinstance(value, dict) and len(above) < _DEEPEST_KEY:
            yield from flattened(value, (*above, str(key)))
        else:
            yield ".".join((*above, str(key))), value
