"""A check as JUnit XML: a suite for each model, and a case for each of its rules that has something to say."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from modelgate.core.display import inert
from modelgate.core.results.check import CheckResult, ModelResult
from modelgate.report.check import _words
from modelgate.report.check._issues import NOT_CHECKED, Issue, by_model

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(result: CheckResult) -> str:
    root, seen = Element("testsuites", name="modelgate"), Counter[str]()
    for model, found in by_model(result):
        # GitLab keeps only the first case of a name, and merged reports can hold one path twice.
        path = inert(model.path) if model else "."
        seen[path] += 1
        name = path + (f" ({seen[path]})" if seen[path] > 1 else "")
        suite = SubElement(root, "testsuite", name=name)
        for rule, outcome in _cases(model, found, result.status):
            case = SubElement(suite, "testcase", classname=name, name=f"{name}: {rule}", file=path)
            case.set("time", "0")
            case.extend(outcome)
    failed = {(finding.total, finding.rule) for finding in result.findings}
    for total in result.totals:
        suite = SubElement(root, "testsuite", name=(name := f"total {inert(total.name)}"))
        for rule in dict.fromkeys(limit.rule for limit in total.limits if (total.name, limit.rule) not in failed):
            SubElement(suite, "testcase", classname=name, name=f"{name}: {inert(rule)}", time="0")
        if not len(suite):
            root.remove(suite)
    if not len(root):
        # Jenkins refuses a report with no case.
        case = SubElement(SubElement(root, "testsuite", name="modelgate"), "testcase", classname="modelgate")
        case.set("name", "check")
        case.append(_outcome("skipped", "no model to check"))
    if notes := _words.remarks(result):
        root[0].append(_outcome("system-out", "\n".join(f"note: {inert(note)}" for note in notes)))
    for element in (root, *root):
        element.attrib |= {key: str(len(element.findall(f".//{tag}"))) for key, tag in _COUNTED.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _cases(model: ModelResult | None, found: list[Issue], status: str) -> Iterator[tuple[str, list[Element]]]:
    by_rule = defaultdict[str, list[Issue]](list)
    for issue in found:
        by_rule[issue.rule].append(issue)
    outcomes: dict[str, list[Element]] = {inert(budget.rule): [] for budget in (model.budgets if model else ())}
    outcomes |= {
        inert(skip.rule): [_outcome("skipped", inert(skip.reason))] for skip in (model.skipped if model else ())
    }
    unread = by_rule.pop(NOT_CHECKED, None)
    outcomes |= {rule: [_verdict("failure", own)] for rule, own in by_rule.items()}
    if unread:
        yield "read", [_verdict("error" if (model.status if model else status) == "error" else "failure", unread)]
    elif model:
        yield "read", [_outcome("skipped", "not read")] if model.status == "skipped" else []
    yield from sorted(outcomes.items())


def _verdict(tag: str, found: list[Issue]) -> Element:
    text = "\n".join(issue.text for issue in found)
    errors = [issue for issue in found if issue.severity == "error"]
    if not errors:
        # JUnit has no warnings: the case passes, and says why it might not have.
        return _outcome("system-out", f"warning: {text}")
    element = _outcome(tag, text)
    element.attrib |= {"message": errors[0].lines[0], "type": errors[0].rule}
    return element


def _outcome(tag: str, text: str) -> Element:
    element = Element(tag, {"message": text} if tag == "skipped" else {})
    element.text = text
    return element
