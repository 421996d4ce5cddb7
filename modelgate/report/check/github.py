"""A check as GitHub Actions annotations."""

from collections import Counter

from modelgate.core import display
from modelgate.core.results.check import CheckResult
from modelgate.report.check._issues import Issue, issues
from modelgate.report.check._words import remarks
from modelgate.report.check.text import verdict

# GitHub shows this many of each level for a step, and drops the rest without a word.
_PER_LEVEL = 10
_MESSAGE_CHARACTERS = 4000
_IN_MESSAGE = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {ord(":"): "%3A", ord(","): "%2C"}


def render(result: CheckResult) -> str:
    everything, lines = _fairly_ordered(issues(result)), list[str]()
    for level in ("error", "warning"):
        own = [issue for issue in everything if issue.severity == level]
        shown = own if len(own) <= _PER_LEVEL else own[: _PER_LEVEL - 1]
        lines += map(_annotation, shown)
        if hidden := len(own) - len(shown):
            lines.append(f"::{level} title=modelgate::and {hidden:,} more {level}s; the full report lists them")
    for remark in remarks(result)[:_PER_LEVEL]:
        lines.append(f"::notice title=modelgate::{_message(display.inert(remark))}")
    if result.models:
        lines.append(f"modelgate: {verdict(result)}")
    return "".join(f"{line}\n" for line in lines)


def _fairly_ordered(found: list[Issue]) -> list[Issue]:
    """Orders the issues with one of each rule and model first, so that no rule crowds out the others."""
    seen, ranked = Counter[tuple[str | None, str]](), []
    for issue in found:
        seen[issue.model, issue.rule] += 1
        ranked.append((seen[issue.model, issue.rule], issue))
    return [issue for _, issue in sorted(ranked, key=lambda pair: pair[0])]


def _annotation(issue: Issue) -> str:
    place = {} if issue.place.file == "." else {"file": display.inert(issue.place.file), "line": str(issue.place.line)}
    properties = place | {"title": f"modelgate {display.shorten(issue.rule)}"}
    listed = ",".join(f"{key}={value.translate(_IN_PROPERTY)}" for key, value in properties.items())
    return f"::{issue.severity} {listed}::{_message(issue.text)}"


def _message(text: str) -> str:
    return display.shorten(text, _MESSAGE_CHARACTERS).translate(_IN_MESSAGE)
