"""A check as SARIF 2.1.0, with the fields that GitHub code scanning asks for."""

import re
from typing import Any
from urllib.parse import quote

from modelgate.core.display import inert, shorten
from modelgate.core.errors import Location
from modelgate.core.results.check import CheckResult
from modelgate.report import dump_json
from modelgate.report.check._issues import NOT_CHECKED, Issue, issues
from modelgate.rules.registry import RULES

# GitHub refuses a run with more.
_MOST_RESULTS = 25_000
_DESCRIPTION_CHARACTERS = 1024


def render(result: CheckResult) -> str:
    found = sorted(issues(result), key=lambda issue: issue.severity != "error")
    kept = found[:_MOST_RESULTS]
    indexes = {name: index for index, name in enumerate(sorted({issue.rule for issue in kept}))}
    notes = result.remarks
    if len(found) > len(kept):
        notes.append(f"only the first {len(kept):,} of {len(found):,} findings are listed")
    invocation = {
        "executionSuccessful": result.status != "error",
        "exitCode": result.exit_code,
        "toolExecutionNotifications": [{"level": "note", "message": _message(inert(note))} for note in notes],
    }
    run = {
        "tool": {
            "driver": {"name": "modelgate", "version": inert(result.tool_version), "rules": [*map(_rule, indexes)]}
        },
        "invocations": [invocation],
        "results": [_result(issue, indexes[issue.rule]) for issue in kept],
    }
    document = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return dump_json(document)


def _rule(name: str) -> dict[str, Any]:
    if name in RULES:
        docs = RULES[name].docs
    elif name == NOT_CHECKED:
        docs = "A model could not be checked.\n\nThe message gives the cause and the remedy."
    else:
        docs = "A rule that this release of modelgate does not have."
    summary = {"text": shorten(docs.partition("\n")[0], _DESCRIPTION_CHARACTERS)}
    help_ = {"text": docs, "markdown": docs}
    return {"id": name, "shortDescription": summary, "fullDescription": summary, "help": help_}


def _result(issue: Issue, rule_index: int) -> dict[str, Any]:
    entry = {
        "ruleId": issue.rule,
        "ruleIndex": rule_index,
        "level": issue.severity,
        "message": _message(issue.text),
        "locations": [_location(issue.place)],
        "partialFingerprints": {"primaryLocationLineHash": issue.fingerprint},
    }
    if issue.model and issue.place.file != issue.model:
        # With no region: the uploader reads through every file that has one.
        model = {"physicalLocation": {"artifactLocation": _artifact(issue.model)}, "message": {"text": "the model"}}
        entry["relatedLocations"] = [model]
    return entry


def _location(place: Location) -> dict[str, Any]:
    region = {"startLine": place.line, "startColumn": 1, "endLine": place.line, "endColumn": 2}
    return {"physicalLocation": {"artifactLocation": _artifact(place.file), "region": region}}


def _artifact(path: str) -> dict[str, str]:
    return {"uri": quote(path, errors="backslashreplace")}


def _message(text: str) -> dict[str, str]:
    """Even in SARIF's plain text, `[words](target)` is a link and `{0}` a placeholder."""
    if "](" in text:
        text = re.sub(r"[][\\]", r"\\\g<0>", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}
