"""Saved `check` JSON, back as a result. A fork may have written it, so nothing in it is trusted."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from modelgate.core.errors import ModelgateError
from modelgate.core.results.base import SCHEMA_VERSION
from modelgate.core.results.check import CheckResult
from modelgate.saved.decoding import MismatchError, decode
from modelgate.saved.merging import merge

# For all the files of one command together.
MOST_BYTES = 64 * 2**20
# For each file. A value can take 3 bytes there and some 60 in memory.
MOST_CONTAINERS = 1_000_000
MOST_VALUES = 1_250_000
MOST_MODELS = 20_000
MOST_DEPTH = 32
_REMEDY = "Write it with `modelgate check --format json --output FILE`."


def load(paths: Sequence[str]) -> CheckResult:
    """The reports in these files as one. `-` is standard input."""
    results, room = [], MOST_BYTES
    for path in paths:
        content = _read(path, room)
        room -= len(content)
        results.append(_result(path, _document(path, content)))
    return merge(results)


def _read(path: str, room: int) -> bytes:
    try:
        if path == "-":
            content = sys.stdin.buffer.read(room + 1)
        else:
            with open(path, "rb") as stream:
                content = stream.read(room + 1)
    except OSError as error:
        raise ModelgateError(f"{path}: cannot read it ({error.strerror}). {_REMEDY}") from error
    if len(content) > room:
        raise ModelgateError(
            f"{path}: the reports hold more than {MOST_BYTES // 2**20} MiB, which is modelgate's limit. "
            "Render fewer at a time, or check fewer models in each."
        )
    return content


def parse(content: bytes) -> Any:
    """JSON within the limits. Raises ValueError."""
    text = content.decode(json.detect_encoding(content))
    _require_small_structure(text)
    document = json.loads(text)
    models = document.get("models") if isinstance(document, dict) else None
    _require_at_most(MOST_MODELS, "models", len(models) if isinstance(models, list) else 0)
    return document


def _document(path: str, content: bytes) -> Any:
    try:
        return parse(content)
    except ValueError as error:
        cause = f"this is not a JSON report ({error})" if content.strip() else "it is empty"
        raise ModelgateError(f"{path}: {cause}. {_REMEDY}") from error


def _require_small_structure(text: str) -> None:
    """Before parsing, which recurses and allocates."""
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


def _result(path: str, document: Any) -> CheckResult:
    if not isinstance(document, dict) or document.get("kind") != CheckResult.kind:
        raise ModelgateError(f"{path}: this is not the JSON of a check. {_REMEDY}")
    version = document.get("schema_version")
    if type(version) is not int or not 1 <= version <= SCHEMA_VERSION:
        raise ModelgateError(
            f"{path}: its schema_version is not one that this modelgate reads (up to {SCHEMA_VERSION}). "
            "Use the release that wrote it, or a later one."
        )
    try:
        return decode(CheckResult, document)
    except MismatchError as error:
        raise ModelgateError(f"{path}: the report is damaged: {error}. {_REMEDY}") from error
