"""Saved JSON, within limits: a fork may have written it."""

import json
import re
from itertools import accumulate
from typing import Any

from modelgate.core.bounded_json import require_at_most, require_small_structure

# For all the files of one command together.
MOST_BYTES = 64 * 2**20
# For each file.
MOST_CONTAINERS = 1_000_000
MOST_VALUES = 3_000_000
MOST_MODELS = 20_000
MOST_DEPTH = 32


def parse(content: bytes) -> Any:
    """Parses JSON within the limits. Raises ValueError."""
    text = content.decode(json.detect_encoding(content))
    _require_small_structure(text)
    document = json.loads(text)
    models = document.get("models") if isinstance(document, dict) else None
    require_at_most(MOST_MODELS, "models", len(models) if isinstance(models, list) else 0)
    return document


def _require_small_structure(text: str) -> None:
    """Runs before parsing, which recurses and allocates."""
    outside_strings = require_small_structure(text, MOST_CONTAINERS, MOST_VALUES)
    steps = (1 if bracket[0] in "[{" else -1 for bracket in re.finditer(r"[][{}]", outside_strings))
    for depth in accumulate(steps):
        if depth > MOST_DEPTH:
            raise ValueError(f"it is nested over {MOST_DEPTH} deep")
        if depth <= 0:
            return
