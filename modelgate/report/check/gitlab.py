"""A check as a GitLab Code Quality report."""

import hashlib

from modelgate.core.display import inert
from modelgate.core.results.check import CheckResult
from modelgate.report import dump_json
from modelgate.report.check._issues import NOT_CHECKED, issues
from modelgate.report.check._words import remarks

_SEVERITIES = {"error": "major", "warning": "minor"}


def render(result: CheckResult) -> str:
    items = [
        {
            "description": "; ".join(issue.lines),
            "check_name": issue.rule,
            "fingerprint": issue.fingerprint,
            "severity": "blocker" if issue.rule == NOT_CHECKED else _SEVERITIES[issue.severity],
            "location": {"path": inert(issue.place.file), "lines": {"begin": issue.place.line}},
        }
        for issue in issues(result)
    ]
    for remark in map(inert, remarks(result)):
        fingerprint = hashlib.sha256(remark.encode()).hexdigest()[:32]
        location = {"path": ".", "lines": {"begin": 1}}
        items.append(
            {
                "description": remark,
                "check_name": "note",
                "fingerprint": fingerprint,
                "severity": "info",
                "location": location,
            }
        )
    return dump_json(items)
