"""Parses untrusted JSON within limits, which are checked first: a value can take 3 bytes there, and 60 in memory."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any


class TooLargeError(ValueError):
    """A document is over one of the limits, and was not parsed."""


def loads(content: bytes | str, most_containers: int, most_values: int, most_depth: int | None = None) -> Any:
    """Returns a JSON document's value. Raises TooLargeError, or ValueError if it is not JSON."""
    if most_depth or not _is_surely_small(content, most_containers, most_values):
        # One emoji makes each character of a string take four bytes.
        plain = content.encode("ascii", "replace") if isinstance(content, str) else content
        _require_small(plain.replace(b"\\\\", b"").replace(b'\\"', b""), most_containers, most_values, most_depth)
    try:
        return json.loads(content)
    except RecursionError as error:
        raise ValueError(str(error)) from error


def require_at_most(limit: int, what: str, count: int) -> None:
    if count > limit:
        raise TooLargeError(f"it has over {limit:,} {what}")


def _is_surely_small(content: bytes | str, most_containers: int, most_values: int) -> bool:
    """Says whether a document is within the limits even if every bracket and comma inside its strings counted."""
    count = content.count if isinstance(content, str) else lambda mark: content.count(ord(mark))
    containers = count("[") + count("{")
    return containers <= most_containers and containers + count(",") <= most_values


def _require_small(unescaped: bytes, most_containers: int, most_values: int, most_depth: int | None) -> None:
    # A value and its key have four quotes at most. Past that, even taking the strings out needs too much memory.
    require_at_most(most_values, "values", unescaped.count(b'"') // 4)
    outside_strings = b"".join(re.sub(rb'"[^"]*"', b"", piece) for piece in _pieces(unescaped))
    containers = outside_strings.count(b"[") + outside_strings.count(b"{")
    require_at_most(most_containers, "lists and objects", containers)
    require_at_most(most_values, "values", containers + outside_strings.count(b","))
    if most_depth:
        steps = (1 if bracket[0] in b"[{" else -1 for bracket in re.finditer(rb"[][{}]", outside_strings))
        if any(depth > most_depth for depth in accumulate(steps)):
            raise TooLargeError(f"it is nested over {most_depth} deep")


def _pieces(plain: bytes) -> Iterator[bytes]:
    """Yields about a megabyte at a time, cut outside any string."""
    start = 0
    while start < len(plain):
        end = start + 2**20
        if plain.count(b'"', start, end) % 2:
            end = plain.find(b'"', end) + 1 or len(plain)
        yield plain[start:end]
        start = end
