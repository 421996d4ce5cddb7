"""Parses saved reports and baselines within limits, since a fork may have written them."""

import json
from typing import Any

from modelgate.core import bounded_json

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
    document = bounded_json.loads(text, MOST_CONTAINERS, MOST_VALUES, MOST_DEPTH)
    models = document.get("models") if isinstance(document, dict) else None
    bounded_json.require_at_most(MOST_MODELS, "models", len(models) if isinstance(models, list) else 0)
    return document
