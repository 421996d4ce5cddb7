"""Reads the numbers that a team's own evaluation wrote about a model, from a JSON or YAML file."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from modelgate.analysis.compare.snapshot import Measurements
from modelgate.core import bounded_json, display, limits
from modelgate.core.errors import ConfigError, ReadError
from modelgate.core.options import yaml_parser
from modelgate.sources import content
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

DIGEST_KEY = "model_sha256"
# As with git, a shorter start could be any digest's.
_FEWEST_DIGITS = 6
_WRITE = "Write a JSON or YAML mapping of numbers, which may be nested."


def read(tree: Tree, path: str) -> Measurements:
    """Returns a file's numbers by their dotted keys. Raises ReadError."""
    file = tree.file(path)
    limits.require_within(path, "bytes", file.size, limits.COMPANION_BYTES)
    document = _parse(path, file.head(file.size))
    if not isinstance(document, dict):
        raise ReadError(path, "it holds no mapping", _WRITE)
    leaves = sorted((key, repr(value), value) for key, value in _leaves(document, "") if key != DIGEST_KEY)
    numbers = {key: float(value) for key, _, value in leaves if _is_number(value)}
    digest = hashlib.sha256(repr([leaf[:2] for leaf in leaves]).encode()).hexdigest()
    return Measurements(numbers, digest[:32], str(document[DIGEST_KEY] or "") if DIGEST_KEY in document else None)


def read_if_own(tree: Tree, path: str, files: Iterable[str]) -> Measurements | None:
    """Returns a file's numbers, or None if it is unreadable or names another model than the one of these files."""
    with suppress(ReadError):
        found = read(tree, path)
        return None if of_another_model(found, tree, files) else found
    return None


def _parse(path: str, stored: bytes) -> Any:
    try:
        if suffix(path) == ".json":
            return bounded_json.loads(stored, limits.JSON_CONTAINERS, limits.JSON_VALUES, limits.NESTING_DEPTH)
        node = yaml_parser.parse(stored, path)
    except ValueError as error:
        raise ReadError(path, f"it is not valid JSON: {display.shorten(str(error), 200)}", _WRITE) from error
    except ConfigError as error:
        raise ReadError(path, str(error).removeprefix(path).lstrip(": ").rstrip(". "), _WRITE) from error
    # The start of a digest can look like a number.
    return node.data() | {DIGEST_KEY: node.fields[DIGEST_KEY].text} if DIGEST_KEY in node.fields else node.data()


def _leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, f"{key}.{name}" if key else str(name))
    else:
        yield key, value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e308 and not math.isnan(value)


def of_another_model(found: Measurements, tree: Tree, files: Iterable[str]) -> str | None:
    """Returns why the digest in some measurements is not this model's, or None if it is, or if they have none."""
    if found.model is None:
        return None
    given = found.model.strip().lower().removeprefix("sha256:")
    if len(given) < _FEWEST_DIGITS:
        return f"its {DIGEST_KEY} has fewer than {_FEWEST_DIGITS} digits"
    own = [digest.removeprefix("sha256:") for digest in content.digests(tree, files)]
    if any(digest.startswith(given) for digest in own):
        return None
    return f"it is of the model {display.shorten(given[:12])}, and this one is {own[0][:12]}"
