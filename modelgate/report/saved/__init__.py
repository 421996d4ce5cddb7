"""This package loads saved `check` JSON back into a result. A fork may have written it, so none of it is trusted."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modelgate.core import display
from modelgate.core.errors import ModelgateError
from modelgate.core.results import parsing
from modelgate.core.results.base import SCHEMA_VERSION
from modelgate.core.results.check import CheckResult
from modelgate.core.results.decoding import MismatchError, decode
from modelgate.report.saved.merging import merge
from modelgate.report.saved.migrations import migrate

_REMEDY = "Write it with `modelgate check --format json --output FILE`."


def load(paths: Sequence[str]) -> CheckResult:
    """Loads the reports in these files as one. `-` is standard input."""
    results, room = [], parsing.MOST_BYTES
    for path in paths:
        content = _read(path, room)
        room -= len(content)
        results.append(migrate(_result(path, _document(path, content))))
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
            f"{path}: the reports hold more than {parsing.MOST_BYTES // 2**20} MiB, which is modelgate's limit. "
            "Render fewer at a time, or check fewer models in each."
        )
    return content


def _document(path: str, content: bytes) -> Any:
    try:
        return parsing.parse(content)
    except ValueError as error:
        cause = f"this is not a JSON report ({error})" if content.strip() else "it is empty"
        raise ModelgateError(f"{path}: {cause}. {_REMEDY}") from error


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
        result, missing = decode(CheckResult, document)
    except MismatchError as error:
        raise ModelgateError(f"{path}: the report is damaged: {error}. {_REMEDY}") from error
    note = f"{path}: parts of the report are left out, since it lacks {display.listing(missing)}"
    return replace(result, notes=(*result.notes, note)) if missing else result
