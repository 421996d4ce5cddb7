import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from modelgate.core.errors import Location
from modelgate.core.results.check import Budget, Skipped
from modelgate.report import render, saved
from tests.report.reports import HOSTILE, VERSION_1, check, finding, model, with_text

pytestmark = pytest.mark.usefixtures("project")
MIXED = check(
    model(
        "a, b:c.tflite",
        finding(details=("largest: w 9",), advice="Ask us."),
        finding("new-ops", "warning", message="100% new", location=Location("<recommended>", 3)),
        budgets=(Budget("max-ops", "ops", None, 1, 2),),
        skipped=(Skipped("max-growth", "no base"),),
    ),
    model("bad.onnx", status="error", error="bad.onnx: it is truncated. Export it again."),
    model("good.onnx"),
)
STRICT = check(model("m.onnx", finding(severity="warning"), status="fail"))


@pytest.fixture
def hostile():
    return with_text(saved.load([str(VERSION_1)]), HOSTILE)


def test_annotations():
    assert render(MIXED, "github").splitlines()[:3] == [
        "::error file=modelgate.yaml,line=4,title=modelgate max-params::"
        "a, b:c.tflite: 26,110 is over the limit of 25,000%0Alargest: w 9%0AAsk us.",
        "::error file=bad.onnx,line=1,title=modelgate could-not-check::bad.onnx: it is truncated. Export it again.",
        "::warning file=a%2C b%3Ac.tflite,line=1,title=modelgate new-ops::a, b:c.tflite: 100%25 new",
    ]


def test_a_failing_base_rule_gives_the_line_that_accepts_it():
    result = check(
        model("m", finding("max-growth", of_change=True), finding(passes_with="9"), accept="m: sha256:3f9a1c2e77b0")
    )
    assert ["m: sha256:3f9a1c2e77b0" in line for line in render(result, "github").splitlines()[:2]] == [True, False]


def test_annotations_beyond_githubs_limit_are_counted():
    noisy = [finding("outputs", subject=str(number)) for number in range(30)]
    lines = render(check(model("m", *noisy, finding())), "github").splitlines()
    assert sum(line.startswith("::error") for line in lines) == 10
    assert "max-params" in lines[1] and "and 22 more errors" in lines[9]


def test_paths_start_at_the_repositorys_root(project, monkeypatch):
    (project / ".git").mkdir()
    (project / "speech").mkdir()
    monkeypatch.chdir(project / "speech")
    findings = finding(location=Location("../modelgate.yaml", 2)), finding(location=None)
    items = json.loads(render(check(model("kws.tflite", *findings)), "gitlab"))
    assert [item["location"] for item in items] == [
        {"path": "modelgate.yaml", "lines": {"begin": 2}},
        {"path": "speech/kws.tflite", "lines": {"begin": 1}},
    ]


def test_fingerprints_ignore_figures_and_never_collide():
    def prints(message, line):
        same = finding(message=message, location=Location("modelgate.yaml", line))
        result = check(model("a", same, same), model("b", same))
        return [item["fingerprint"] for item in json.loads(render(result, "gitlab"))]

    assert prints("26,110 is over", 4) == prints("27,000 is over", 9)
    assert len(set(prints("x", 1))) == 3


def test_code_quality_severities():
    assert [item["severity"] for item in json.loads(render(MIXED, "gitlab"))] == ["major", "minor", "blocker"]
    assert json.loads(render(check(model()), "gitlab")) == []


def test_sarif_has_what_code_scanning_needs():
    (run,) = json.loads(render(MIXED, "sarif"))["runs"]
    assert run["invocations"][0]["executionSuccessful"] is False
    places = []
    for result in run["results"]:
        rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
        assert rule["id"] == result["ruleId"] and result["partialFingerprints"]
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
        physical = result["locations"][0]["physicalLocation"]
        places.append(
            (result["level"], physical["artifactLocation"]["uri"], physical.get("region", {}).get("startLine"))
        )
        # The uploader computes this one for a line, and warns if ours differs.
        assert ("primaryLocationLineHash" in result["partialFingerprints"]) == ("region" not in physical)
    assert places == [
        ("error", "modelgate.yaml", 4),
        ("error", "bad.onnx", None),
        ("warning", "a%2C%20b%3Ac.tflite", None),
    ]


def test_sarif_keeps_the_findings_of_one_line_apart():
    same = finding(location=Location("modelgate.yaml", 4))
    (run,) = json.loads(render(check(model("a", same), model("b", same)), "sarif"))["runs"]
    assert [each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in run["results"]] == [
        "a",
        "b",
    ]
    assert len({each["partialFingerprints"]["primaryLocationLineHash"] for each in run["results"]}) == 2


def test_sarif_messages_hold_no_link_or_placeholder():
    (run,) = json.loads(render(check(model("m", finding(message="[a](b) {0}"))), "sarif"))["runs"]
    assert run["results"][0]["message"]["text"] == r"m: \[a\](b) {{0}}"


@pytest.mark.skipif(not os.environ.get("SARIF_SCHEMA"), reason="set SARIF_SCHEMA to OASIS's sarif-schema-2.1.0.json")
def test_sarif_is_valid(hostile):
    validator = jsonschema.Draft4Validator(json.loads(Path(os.environ["SARIF_SCHEMA"]).read_bytes()))
    for result in (MIXED, hostile, check()):
        validator.validate(json.loads(render(result, "sarif")))


def test_junit_cases_and_counts():
    root = ElementTree.fromstring(render(MIXED, "junit"))
    assert {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")} == {
        "a, b:c.tflite: read": [],
        "a, b:c.tflite: max-growth": ["skipped"],
        "a, b:c.tflite: max-ops": [],
        "a, b:c.tflite: max-params": ["failure"],
        "a, b:c.tflite: new-ops": ["system-out"],
        "bad.onnx: read": ["error"],
        "good.onnx: read": [],
    }
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["7", "1", "1", "1"]
    assert "largest: w 9" in root.find(".//failure").text
    assert ElementTree.fromstring(render(check(), "junit")).get("tests") == "1"


def test_a_strict_failure_is_a_failure_everywhere():
    assert ElementTree.fromstring(render(STRICT, "junit")).get("failures") == "1"
    assert render(STRICT, "github").startswith("::error ")


@pytest.mark.parametrize("format_name", ["text", "markdown", "github", "sarif", "junit", "gitlab"])
def test_no_string_of_a_report_can_command_the_log(hostile, format_name):
    text = render(hostile, format_name)
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e\ud800]|##\\[", text)
    commands = re.findall(r"^\s*::.*", text, re.MULTILINE)
    assert all(re.match(r"::(error|warning) (file=[^,:]+,line=\d+,)?title=[^,:]+::", line) for line in commands)
    assert bool(commands) == (format_name == "github")
    if format_name == "junit":
        assert "<img src=x>" in ElementTree.fromstring(text).find("testsuite").get("name")
