"""This module reads the event that started a GitHub Actions run."""

import json
import os
from typing import Any

from modelgate.core.errors import ModelgateError


def current() -> Any:
    """Returns the event's payload, or None outside GitHub Actions."""
    return read("unset it and give --pr") if os.environ.get("GITHUB_EVENT_PATH") else None


def read(alternative: str) -> Any:
    """Returns the event's payload, or raises an error that suggests `alternative` if there is none."""
    try:
        with open(os.environ.get("GITHUB_EVENT_PATH", ""), "rb") as stream:
            return json.load(stream)
    except (OSError, ValueError, RecursionError) as error:
        cause = f"cannot read the event at GITHUB_EVENT_PATH ({error})"
        raise ModelgateError(f"{cause}. In a container, mount that file; or {alternative}.") from error


def follows_a_fork(payload: object) -> bool:
    """True if the event is a `workflow_run` that passes on what a run of a fork's code made."""
    run = field(payload, "workflow_run")
    return run is not None and field(run, "head_repository", "full_name") != os.environ.get("GITHUB_REPOSITORY", "")


def field(document: object, *keys: str) -> Any:
    """Returns the value under these keys of a JSON document, or None: almost any part of an event can be absent."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document
