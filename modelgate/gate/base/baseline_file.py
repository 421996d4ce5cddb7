"""This module reads and writes a baseline file. docs/comparing.md describes it, and later releases must open it."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.core import display
from modelgate.core.bounded_json import require_at_most
from modelgate.core.errors import ModelgateError, ReadError
from modelgate.core.results import parsing
from modelgate.core.results.base import plain
from modelgate.core.results.check import CheckResult
from modelgate.core.results.decoding import MismatchError, decode
from modelgate.core.results.fields import fields
from modelgate.core.results.metrics import Metrics
from modelgate.gate.base import migrations
from modelgate.sources import atomic, git
from modelgate.sources.paths import checkout, seen_from
from modelgate.sources.tree import Tree
from modelgate.sources.urls import is_url

KIND, VERSION = "baseline", 1
_REMEDY = "Write it with `modelgate check --save-baseline FILE`."
# The items of these fields are written one to a line, so that a changed weight is a changed line.
_LISTED = ("metrics", "inputs", "outputs", "other_signatures", "operators", "weights", "parts", "flow", "settings")


@dataclass(frozen=True)
class _Document:
    models: tuple[Snapshot, ...]


def load(tree: Tree, path: str) -> dict[str, Snapshot]:
    """Returns a baseline's models by absolute path: outside a repository, a relative one can have two spellings."""
    anchor, models = _anchor(), map(migrations.on_load, _load(tree, path))
    return {
        model.path if is_url(model.path) else os.path.abspath(os.path.join(anchor, model.path)): model
        for model in models
    }


def save(path: str, result: CheckResult, snapshots: Iterable[Snapshot], compared_with: str | None) -> str:
    """Saves the models of a run, and returns a note on what it did."""
    if result.status == "error":
        return f"{path} was not written: it would lack the models that could not be checked"
    if not result.passed and compared_with and os.path.realpath(compared_with) == os.path.realpath(path):
        return (
            f"{path} was not written: the check failed against it. To accept the change, save it without `--baseline`"
        )
    anchor, listed = _anchor(), {model.path for model in result.models}
    models: dict[str, Snapshot] = {}
    for snapshot in (snapshot for snapshot in snapshots if snapshot.path in listed):
        # A policy evaluates a model a second time, and may ask for more metrics.
        first = models.get(name := seen_from(snapshot.path, anchor), snapshot)
        figures, measured_for = {**snapshot.metrics, **first.metrics}, {**snapshot.measured_for, **first.measured_for}
        models[name] = replace(first, metrics=Metrics(figures), measured_for=measured_for)
    texts = ",\n".join(
        _model_text(replace(models[name], path=name, revision=migrations.REVISION)) for name in sorted(models)
    )
    head = f'  "kind": "{KIND}",\n  "schema_version": {VERSION},\n'
    text = f'{{\n{head}  "models": [\n{texts}\n  ]\n}}\n'
    try:
        require_at_most(parsing.MOST_BYTES, "bytes", len(text))
        parsing.parse(text.encode())
    except ValueError as error:
        raise ModelgateError(f"{path} was not written, since {error}. Save one for each folder.") from error
    atomic.write_text(path, text)
    return f"saved {display.plural(len(models), 'model')} to the baseline {path}"


def _anchor() -> str:
    """Returns the folder that a baseline's paths are relative to.

    It is not the file's own folder, because a baseline may be downloaded to anywhere.
    """
    return git.root() or os.path.abspath(checkout() or ".")


def _model_text(snapshot: Snapshot) -> str:
    lines = []
    stated = _stated(snapshot)
    # The contract's keys stand among the others, and the weights come last.
    stated |= _stated(stated.pop("contract", snapshot.contract))
    for key, value in sorted(stated.items(), key=lambda item: item[0] == "weights"):
        if key not in _LISTED or not value:
            text = json.dumps(plain(value))
        elif isinstance(value, tuple):
            text = "[\n" + ",\n".join(f"        {_line(item)}" for item in value) + "\n      ]"
        else:
            text = "{\n" + ",\n".join(f"        {json.dumps(k)}: {_line(v)}" for k, v in value.items()) + "\n      }"
        lines.append(f'      "{key}": {text}')
    return "    {\n" + ",\n".join(lines) + "\n    }"


def _line(value: Any) -> str:
    return json.dumps(plain(_stated(value) if is_dataclass(value) else value))


def _stated(record: Any) -> dict[str, Any]:
    """Returns a record's fields that are not at their default."""
    return {
        field.name: value
        for field in fields(record.__class__)
        if (value := getattr(record, field.name)) != field.default
    }


def _load(tree: Tree, path: str) -> tuple[Snapshot, ...]:
    try:
        file = tree.file(path)
        if file.size > parsing.MOST_BYTES:
            limit = f"{parsing.MOST_BYTES // 2**20} MiB"
            raise ModelgateError(f"{path}: a baseline may take {limit}, and this has {file.size:,} bytes. {_REMEDY}")
        document = parsing.parse(file.head(file.size))
    except ReadError as error:
        raise ModelgateError(f"{path}: cannot read the baseline: {error.cause}. {_REMEDY}") from error
    except ValueError as error:
        raise ModelgateError(f"{path}: this is not a baseline, nor JSON ({error}). {_REMEDY}") from error
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise ModelgateError(f"{path}: this is not a baseline. {_REMEDY}")
    if document.get("schema_version") != VERSION:
        raise ModelgateError(f"{path}: this modelgate reads only version {VERSION} baselines. Upgrade it.")
    try:
        models = _decoded(document)
    except MismatchError as error:
        raise ModelgateError(f"{path}: the baseline is damaged: {error}. {_REMEDY}") from error
    return models


def _decoded(document: dict[str, Any]) -> tuple[Snapshot, ...]:
    """Decodes the models of a baseline. Raises MismatchError for an incomplete one, which must not be skipped."""
    models = document.get("models")
    if isinstance(models, list):
        document = {"models": [{**model, "contract": model} if isinstance(model, dict) else model for model in models]}
    decoded, missing = decode(_Document, document)
    if missing or "models" not in document:
        raise MismatchError(f"it lacks `{next(iter(missing), 'models')}`")
    for model in decoded.models:
        if not (model.path and model.format and model.digest) or "\0" in model.path:
            raise MismatchError(f"the entry for {model.path or 'a model'} lacks some of its keys")
    return decoded.models
