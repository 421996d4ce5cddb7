"""A check as SARIF 2.1.0, with the fields that GitHub code scanning asks for."""

import re
from collections import Counter
from typing import Any
from urllib.parse import quote

from modelgate.core.display import inert, shorten
from modelgate.core.results.check import LOOSENED, CheckResult
from modelgate.report import dump_json
from modelgate.report.check._issues import NOT_CHECKED, Issue, issues
from modelgate.report.check._words import remarks
from modelgate.rules.registry import RULES

# GitHub refuses a run with more.
_MOST_RESULTS = 25_000
_DESCRIPTION_CHARACTERS = 1024
_STAND_INS = {
    NOT_CHECKED: "A model could not be checked.\n\nThe message gives the cause and the remedy.",
    LOOSENED: "The change loosens a setting.\n\nUnder `--fail-on-loosened`, that fails the check.",
}


def render(result: CheckResult) -> str:
    found = sorted(issues(result), key=lambda issue: issue.severity != "error")
    kept = found[:_MOST_RESULTS]
    indexes = {name: index for index, name in enumerate(sorted({issue.rule for issue in kept}))}
    sharing = Counter((issue.rule, issue.place) for issue in kept)
    notes = remarks(result)
    if len(found) > len(kept):
        notes.append(f"only the first {len(kept):,} of {len(found):,} findings are listed")
    invocation = {
        "executionSuccessful": result.status != "error",
        "exitCode": result.exit_code,
        "toolExecutionNotifications": [{"level": "note", "message": _message(inert(note))} for note in notes],
    }
    run = {
        "tool": {
            "driver": {
                "name": "modelgate",
                "version": inert(result.tool_version),
                "rules": [_rule(name, result) for name in indexes],
            }
        },
        "invocations": [invocation],
        "results": [_result(issue, indexes[issue.rule], sharing[issue.rule, issue.place] > 1) for issue in kept],
    }
    document = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return dump_json(document)


def _rule(name: str, result: CheckResult) -> dict[str, Any]:
    if name in RULES:
        docs = RULES[name].docs
    else:
        docs = _STAND_INS.get(name) or result.plugin_rules.get(name) or "A rule that this release does not have."
    summary = {"text": shorten(docs.partition("\n")[0], _DESCRIPTION_CHARACTERS)}
    help_ = {"text": docs, "markdown": docs}
    return {"id": name, "shortDescription": summary, "fullDescription": summary, "help": help_}


def _result(issue: Issue, rule_index: int, shares_its_line: bool) -> dict[str, Any]:
    """Returns one issue as a SARIF result.

    GitHub's uploader reads through any file that is given with a line, and takes the line's hash for the fingerprint.
    So a model is given with no line, and findings that share a line are placed at their models, to stay apart.
    """
    entry = {"ruleId": issue.rule, "ruleIndex": rule_index, "level": issue.severity, "message": _message(issue.text)}
    model: dict[str, Any] = {"physicalLocation": {"artifactLocation": _artifact(issue.file)}}
    if not issue.in_config:
        return entry | {"locations": [model], "partialFingerprints": {"primaryLocationLineHash": issue.fingerprint}}
    place = issue.place
    region = {"startLine": place.line, "startColumn": 1, "endLine": place.line, "endColumn": 2}
    line: dict[str, Any] = {"physicalLocation": {"artifactLocation": _artifact(place.file), "region": region}}
    if shares_its_line and issue.model:
        related, own = [line | {"message": {"text": "the setting"}}], {"primaryLocationLineHash": issue.fingerprint}
        return entry | {"locations": [model], "relatedLocations": related, "partialFingerprints": own}
    related = [model | {"message": {"text": "the model"}}] if issue.model else []
    return entry | {
        "locations": [line],
        "relatedLocations": related,
        "partialFingerprints": {"modelgate/v1": issue.fingerprint},
    }


def _artifact(path: str) -> dict[str, str]:
    return {"uri": quote(path, errors="backslashreplace")}


def _message(text: str) -> dict[str, str]:
    """Returns a SARIF message, escaped because `[words](target)` is a link there and `{0}` a placeholder."""
    if "](" in text:
        text = re.sub(r"[][\\]", r"\\\g<0>", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}
