"""This module flattens a check into a list of located issues, for the formats that CI systems read."""

import hashlib
import json
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from modelgate.core.display import inert
from modelgate.core.errors import Location
from modelgate.core.results.check import NO_FINDING, CheckResult, Finding, ModelResult, Severity
from modelgate.report.check import _next_steps, _words
from modelgate.sources.containers import possible_around
from modelgate.sources.paths import checkout, relative
from modelgate.sources.urls import is_url

# The name that stands in for a rule where a model, or the whole run, could not be checked.
NOT_CHECKED = "could-not-check"


class Issue(NamedTuple):
    rule: str
    # The effective severity: a warning that failed the model, under `--strict`, is an error.
    severity: Severity
    # The message's lines, with control characters escaped. The first names the model.
    lines: tuple[str, ...]
    # Paths are from the repository's root. None for the run as a whole.
    model: str | None
    # The config's line that asks for it, or else the model.
    place: Location
    # An id that is the same for the same problem, whatever the figures are.
    fingerprint: str
    # The model's file, or the archive that has it.
    file: str

    @property
    def in_config(self) -> bool:
        return self.place.file != self.file

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def issues(result: CheckResult) -> list[Issue]:
    return [issue for _, own in by_model(result) for issue in own]


def by_model(result: CheckResult) -> Iterator[tuple[ModelResult | None, list[Issue]]]:
    """Yields each model with its issues. The run's own issues come first, under None, if it has any."""
    root, seen = _repository_root(), Counter[str]()

    def issue(model: ModelResult | None, finding: Finding, lines: list[str], strict: bool = False) -> Issue:
        path, location = model and _from_root(model.path, root), finding.location
        file = _from_root(_outermost(model.path), root) or "." if model and not is_url(model.path) else "."
        place = Location(file, 1)
        # A policy mostly lies outside the repository, where nothing can be pointed at.
        if location and not location.in_pack and not (finding.policy and relative(location.file, root) is None):
            place = Location(_from_root(location.file, root), max(location.line, 1))
        identity = json.dumps([finding.rule, path or ".", finding.subject, finding.kind, *["policy"] * finding.policy])
        seen[identity] += 1
        fingerprint = hashlib.sha256(f"{identity}{seen[identity]}".encode()).hexdigest()[:32]
        severity: Severity = "error" if finding.fails(strict) else "warning"
        return Issue(
            inert(finding.rule) or "unnamed", severity, tuple(map(inert, lines)), path or None, place, fingerprint, file
        )

    for model in (None, *result.models):
        owner = model or result
        strict = owner.fails_without_error and bool(model or owner.findings)
        own = [issue(model, finding, _lines(result, model, finding), strict) for finding in owner.findings]
        if owner.error or (strict and not own):
            message = owner.error or NO_FINDING
            named = f"{model.path}: {message}" if model and not message.startswith(model.path) else message
            own.insert(0, issue(model, Finding(NOT_CHECKED, "unchecked", "error", None, message), named.split("\n")))
        if model or own:
            yield model, own


def _lines(result: CheckResult, model: ModelResult | None, finding: Finding) -> list[str]:
    first = (
        f"{f'{model.path}: ' if model else ''}{'unchecked: ' if finding.kind == 'unchecked' else ''}{finding.message}"
    )
    lines = [first, *finding.details, *(finding.advice or "").strip().splitlines()]
    is_offered = model.would_accept(finding, model.fails_without_error) if model else finding.is_acceptable
    if is_offered:
        lines += [f"next: if it is intended, run `{command}`" for command in _next_steps.accept_commands(result)[:1]]
    if model and is_offered and finding.of_change:
        lines.append(f"or add under `accept:` in the config: {model.accept}")
    if model and _words.is_breach(finding, model):
        lines += [f"{'else' if is_offered else 'next'}: {step}" for step in _next_steps.other_steps(model, [finding])]
    return lines


def _outermost(path: str) -> str:
    """Returns the archive that a path lies in, or else the path, since a CI system cannot point into a file."""
    return next(filter(os.path.isfile, possible_around(path)), path)


def _repository_root() -> str:
    # Without git, a CI job still has the files.
    return checkout() or os.environ.get("GITHUB_WORKSPACE") or os.environ.get("CI_PROJECT_DIR") or "."


def _from_root(path: str, root: str) -> str:
    """Converts a report's path, which starts at the current folder, to one that starts at the repository's root."""
    return path if is_url(path) else ("\0" not in path and relative(path, root)) or posixpath.normpath(path)
