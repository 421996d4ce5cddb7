"""A check as a flat list of things to point at, for the formats that CI systems read."""

from __future__ import annotations

import hashlib
import json
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from modelgate import rules
from modelgate.core.display import inert
from modelgate.core.errors import Location
from modelgate.core.results.check import CheckResult, Finding, ModelResult, Severity
from modelgate.sources.paths import checkout, relative

# Stands in for a rule where a model, or the whole run, could not be checked.
NOT_CHECKED = "could-not-check"


class Issue(NamedTuple):
    rule: str
    # As it counts: a warning that failed the model, under `--strict`, is an error.
    severity: Severity
    # Inert lines. The first names the model.
    lines: tuple[str, ...]
    # Paths are from the repository's root.
    model: str
    # The config's line that asks for it, or else the model.
    place: Location
    # The same for the same problem, whatever the figures are.
    fingerprint: str

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def issues(result: CheckResult) -> list[Issue]:
    return [issue for _, own in by_model(result) for issue in own]


def by_model(result: CheckResult) -> Iterator[tuple[ModelResult, list[Issue]]]:
    root, seen = _repository_root(), Counter[str]()

    def issue(model: ModelResult, finding: Finding, lines: list[str], strict: bool = False) -> Issue:
        path, location = _from_root(model.path, root), finding.location
        place = Location(path, 1)
        if location and not location.in_pack:
            place = Location(_from_root(location.file, root), max(location.line, 1))
        identity = json.dumps([finding.rule, path, finding.subject, finding.kind])
        seen[identity] += 1
        fingerprint = hashlib.sha256(f"{identity}{seen[identity]}".encode()).hexdigest()[:32]
        severity: Severity = "error" if strict else finding.severity
        return Issue(inert(finding.rule) or "unnamed", severity, tuple(map(inert, lines)), path, place, fingerprint)

    for model in result.models:
        strict = model.fails_without_error
        own = [issue(model, finding, _lines(model, finding), strict) for finding in model.findings]
        if model.error or (strict and not own):
            message = model.error or "it failed, and the report lists no finding"
            named = message if model.path == "." or message.startswith(model.path) else f"{model.path}: {message}"
            own.insert(0, issue(model, Finding(NOT_CHECKED, "unchecked", "error", None, message), named.split("\n")))
        yield model, own


def _lines(model: ModelResult, finding: Finding) -> list[str]:
    unchecked = "unchecked: " if finding.kind == "unchecked" else ""
    advice = (finding.advice or "").strip().splitlines()
    rule = rules.catalogue().get(finding.rule) if model.accept else None
    accept = (
        [f"if it is intended, add under `accept:` in the config: {model.accept}"] if rule and rule.needs_base else []
    )
    return [f"{model.path}: {unchecked}{finding.message}", *finding.details, *advice, *accept]


def _repository_root() -> str:
    # Without git, a CI job still has the files.
    return checkout() or os.environ.get("GITHUB_WORKSPACE") or os.environ.get("CI_PROJECT_DIR") or "."


def _from_root(path: str, root: str) -> str:
    """A report's paths start at the current folder."""
    return ("\0" not in path and relative(path, root)) or posixpath.normpath(path)
