"""Name globs: they match the whole name, `*` crosses `/`, and brackets are literal."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase


def matches(name: str, glob: str) -> bool:
    return fnmatchcase(name, glob.replace("[", "[[]")) if "*" in glob or "?" in glob else name == glob


def matches_any(name: str, globs: Iterable[str]) -> bool:
    return any(matches(name, glob) for glob in globs)


def select(names: set[str], glob: str) -> set[str]:
    return {name for name in names if matches(name, glob)} if "*" in glob or "?" in glob else {glob} & names


def not_covered(globs: Iterable[str], others: Sequence[str]) -> list[str]:
    """Returns the globs that none of the other globs covers. Only a `*` can cover a wildcard."""
    return [glob for glob in globs if not any(glob == it or ("?" not in it and matches(glob, it)) for it in others)]
