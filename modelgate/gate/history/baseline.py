"""A saved baseline as the base. docs/comparing.md describes the file, which every later release must open."""

import json
import os
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, is_dataclass, replace
from functools import cache
from typing import Any

from modelgate.analysis import companions, metrics
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare import carried
from modelgate.analysis.compare.corrections import may_be_outdated
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.config.settings import Settings
from modelgate.core import display
from modelgate.core.bounded_json import require_at_most
from modelgate.core.errors import ModelgateError, NotFetchedError, ReadError
from modelgate.core.model import Model
from modelgate.core.results import parsing
from modelgate.core.results.base import plain
from modelgate.core.results.check import CheckResult
from modelgate.core.results.decoding import MismatchError, decode
from modelgate.core.results.diff import Side
from modelgate.core.results.fields import fields
from modelgate.core.results.metrics import Metrics
from modelgate.formats import artifacts
from modelgate.formats.registry import format_named
from modelgate.sources import atomic, content, git
from modelgate.sources.paths import absolute, checkout, normalize, seen_from
from modelgate.sources.tree import Tree
from modelgate.sources.urls import is_url

KIND, VERSION = "baseline", 1
_REMEDY = "Write it with `modelgate check --save-baseline FILE`."
# One of these to a line, so that a changed weight is a changed line.
_LISTED = ("metrics", "inputs", "outputs", "other_signatures", "operators", "weights", "parts")


@dataclass(frozen=True)
class _Document:
    models: tuple[Snapshot, ...]


class BaselineBase:
    def __init__(self, path: str, disk: Tree, holder: Tree | None = None) -> None:
        """`holder` is where the file is read from, if not from the disk."""
        self._disk, anchor = disk, _anchor()
        self._checkouts = cache(lambda files: list(content.checkouts(disk, files)))
        # By absolute path: outside a repository, a path above the current folder has two spellings.
        self._models = {
            each.path if is_url(each.path) else os.path.abspath(os.path.join(anchor, each.path)): each
            for each in _load(holder or disk, path)
        }

    @property
    def paths(self) -> list[str]:
        return list(map(normalize, self._models))

    def has(self, old: str) -> bool:
        return absolute(old) in self._models

    def gone(self, passed_over: Collection[str]) -> Iterator[str]:
        yield from filter(self.has, passed_over)
        yield from (path for path in self.paths if not is_url(path) and artifacts.at(self._disk, path).is_gone)

    def content_key(self, old: str) -> Hashable:
        return self._saved(old).digest

    def content_key_on_disk(self, new: str) -> Hashable:
        return self._checkouts(frozenset(artifacts.at(self._disk, new).members))[0][1]()

    def looks_same(self, old: str, new: str) -> bool:
        return self._has_files(old, artifacts.at(self._disk, new).members)

    def is_same(self, old: str, model: Model) -> bool:
        return self._has_files(old, model.files)

    def has_same_companions(self, old: str, analysis: Analysis) -> bool:
        """An earlier release's baseline does not know them."""
        saved = self._saved(old).parts
        if saved is None or not (carried.companions_of(saved) or companions.paths(analysis)):
            return True
        return carried.companions_of(saved) == carried.companions_of(carried.stored_parts(analysis))

    def outline(self, old: str, fetch: bool, measure: bool = False) -> Snapshot:
        return self._saved(old)

    def figures(self, old: str, settings: Settings, names: Sequence[str]) -> Side:
        saved = self._saved(old)
        held = {
            name: saved.metrics[name]
            for name in names
            if name in saved.metrics
            and not may_be_outdated(saved, name)
            and saved.measured_for.get(name, "") == metrics.measured_for(settings.setup, name)
        }
        return Side(old, Metrics(held), None, {name: why for name, why in saved.incomplete.items() if name in held})

    def to_download(self, old: str) -> int:
        return 0

    def read(self, old: str, settings: Settings) -> Analysis:
        raise ReadError(old, "a baseline holds its figures, not the model", "Compare with a commit: `--base REV`.")

    def snapshot(self, old: str, new: Analysis, settings: Settings, digests: bool) -> Snapshot:
        return self._saved(old)

    def _saved(self, old: str) -> Snapshot:
        stored = self._models[absolute(old)]
        return replace(stored, path=old, traits=format_named(stored.format or ""))

    def _has_files(self, old: str, files: Collection[str]) -> bool:
        before, checkouts = self._saved(old), self._checkouts(frozenset(files))
        with suppress(NotFetchedError):
            return any(
                before.metrics.get("file_bytes") == size and before.digest == digest() for size, digest in checkouts
            )
        return False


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
    for each in (each for each in snapshots if each.path in listed):
        # A policy reads a model again, and may ask for more figures.
        first = models.get(name := seen_from(each.path, anchor), each)
        figures, measured_for = {**each.metrics, **first.metrics}, {**each.measured_for, **first.measured_for}
        models[name] = replace(first, metrics=Metrics(figures), measured_for=measured_for)
    texts = ",\n".join(_model_text(replace(models[name], path=name)) for name in sorted(models))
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
    """Returns where its paths start. It is not the file's own folder: a baseline may be downloaded to anywhere."""
    return git.root() or os.path.abspath(checkout() or ".")


def _model_text(snapshot: Snapshot) -> str:
    lines = []
    for key, value in _stated(snapshot).items():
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
    """Returns the fields that are not at their default."""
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
    """Returns the models of a baseline, or raises MismatchError: one that was left out would escape the base rules."""
    decoded, missing = decode(_Document, document)
    if missing or "models" not in document:
        raise MismatchError(f"it lacks `{next(iter(missing), 'models')}`")
    for model in decoded.models:
        if not (model.path and model.format and model.digest) or "\0" in model.path:
            raise MismatchError(f"the entry for {model.path or 'a model'} lacks some of its keys")
    return decoded.models
