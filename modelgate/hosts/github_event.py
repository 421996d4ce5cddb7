"""The event that started a GitHub Actions run."""

from __future__ import annotations

import json
import os
from typing import Any

from modelgate.errors import ModelgateError


def github_event() -> Any:
    """Its payload; None outside GitHub Actions."""
    path = os.environ.get("GITHUB_EVENT_PATH")
    if not path:
        return None
    try:
        with open(path, "rb") as stream:
            return json.load(stream)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ModelgateError(f"{path}: cannot read the event ({cause}). Correct or unset GITHUB_EVENT_PATH.") from error


def field(document: object, *keys: str) -> Any:
    """What lies under these keys of a JSON document, or None: almost any part of GitHub's can be null or absent."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document
