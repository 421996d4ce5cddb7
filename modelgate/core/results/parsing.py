"""Saved JSON, within limits: a fork may have written it."""

import json
import re
from itertools import accumulate
from typing import Any

# For all the files of one command together.
MOST_BYTES = 64 * 2**20
# For each file. A value can take 3 bytes there and some 60 in memory.
MOST_CONTAINERS = 1_000_000
MOST_VALUES = 1_250_000
MOST_MODELS = 20_000
MOST_DEPTH = 32


def parse(content: bytes) -> Any:
    """Parses JSON within the limits. Raises ValueError."""
    text = content.decode(json.detect_encoding(content))
    _require_small_structure(text)
    document = json.loads(text)
    models = document.get("models") if isinstance(document, dict) else None
    _require_at_most(MOST_MODELS, "models", len(models) if isinstance(models, list) else 0)
    return document


def _require_small_structure(text: str) -> None:
    """Runs before parsing, which recurses and allocates."""
    # One emoji makes each character of a string take four bytes.
    plain = text.encode("ascii", "replace").decode().replace("\\\\", "").replace('\\"', "")
    # A value and its key have four quotes at most. Past that, even taking the strings out needs too much memory.
    _require_at_most(MOST_VALUES, "values", plain.count('"') // 4)
    outside_strings = re.sub(r'"[^"]*"', "", plain)
    containers = outside_strings.count("[") + outside_strings.count("{")
    _require_at_most(MOST_CONTAINERS, "lists and objects", containers)
    _require_at_most(MOST_VALUES, "values", containers + outside_strings.count(","))
    steps = (1 if bracket[0] in "[{" else -1 for bracket in re.finditer(r"[][{}]", outside_strings))
    for depth in accumulate(steps):
        if depth > MOST_DEPTH:
            raise ValueError(f"it is nested over {MOST_DEPTH} deep")
        if depth <= 0:
            return


def _require_at_most(limit: int, what: str, count: int) -> None:
    if count > limit:
        raise ValueError(f"it has over {limit:,} {what}")
