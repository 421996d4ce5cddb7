"""Bounds on JSON before it is parsed: a value can take 3 bytes there, and some 60 in memory."""

import re
from collections.abc import Iterator


def require_small_structure(content: bytes | str, most_containers: int, most_values: int) -> str:
    """Raises ValueError. Returns what lies outside its strings."""
    # One emoji makes each character of a string take four bytes.
    plain = content.encode("ascii", "replace") if isinstance(content, str) else content
    plain = plain.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A value and its key have four quotes at most. Past that, even taking the strings out needs too much memory.
    require_at_most(most_values, "values", plain.count(b'"') // 4)
    outside = b"".join(re.sub(rb'"[^"]*"', b"", piece) for piece in _pieces(plain))
    containers = outside.count(b"[") + outside.count(b"{")
    require_at_most(most_containers, "lists and objects", containers)
    require_at_most(most_values, "values", containers + outside.count(b","))
    return outside.decode("latin-1")


def require_at_most(limit: int, what: str, count: int) -> None:
    if count > limit:
        raise ValueError(f"it has over {limit:,} {what}")


def _pieces(plain: bytes) -> Iterator[bytes]:
    """Yields about a megabyte at a time, cut outside any string."""
    start = 0
    while start < len(plain):
        end = start + 2**20
        if plain.count(b'"', start, end) % 2:
            end = plain.find(b'"', end) + 1 or len(plain)
        yield plain[start:end]
        start = end
