import io
import json
import sys

import jsonschema
import pytest

from modelgate.core.results import parsing
from modelgate.report import formats, render, saved
from modelgate.report.saved.schema import schema
from tests.report.reports import VERSION_1, check, finding, model, save
from tests.support import FIXTURES, copy, write

pytestmark = pytest.mark.usefixtures("project")
FORMATS = formats("check")
VALIDATOR = jsonschema.Draft202012Validator(schema())


def places(value, path=()):
    yield path, value
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield from places(child, (*path, key))


def edited(path, value):
    document = parent = json.loads(VERSION_1.read_text())
    for key in path[:-1]:
        parent = parent[key]
    if value is KeyError:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return document


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_version_1_report_opens(run, format_name):
    done = run("report", VERSION_1, "--format", format_name)
    assert (done.code, done.err) == (2, "")
    assert "models/kws.tflite" in done.out


def test_nothing_of_a_version_1_report_is_lost(run):
    again = dict(places(run("report", VERSION_1, "--format", "json").json))
    leaves = [item for item in places(json.loads(VERSION_1.read_text())) if not isinstance(item[1], dict | list)]
    assert [(path, again[path]) for path, _ in leaves] == leaves


@pytest.mark.parametrize(
    ("severity", "options", "code"), [("error", [], 1), ("warning", [], 0), ("warning", ["--strict"], 1)]
)
def test_report_gives_what_check_gives(run, severity, options, code):
    copy("core/kws.tflite", "kws.tflite")
    write("modelgate.yaml", f"version: 1\nrules: {{max-params: {{limit: 10, severity: {severity}}}}}\n")
    assert run("check", *options, "--format", "json", "--output", "saved.json").code == code
    for format_name in FORMATS:
        assert run("report", "saved.json", "--format", format_name) == run("check", *options, "--format", format_name)


def test_reads_standard_input_and_what_powershell_writes(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(VERSION_1.read_text().encode("utf-16"))))
    assert run("report", "-") == run("report", VERSION_1)


def test_merging_keeps_every_release_that_was_compared_with(run):
    files = [save(check(model(f"{name}.onnx"), against=name), f"{name}.json") for name in ("v1", "v2")]
    plain = save(check(model("m.onnx")), "plain.json")
    assert run("report", plain, files[1], "--format", "json").json["against"] == "v2"
    assert run("report", *files, "--format", "json").json["notes"] == ["compared with v1, v2"]


def test_merging(run):
    shared = model("shared.onnx")
    first = save(check(model("z.onnx"), shared, model("m.onnx"), base_commit="a" * 40, notes=("n",)), "1.json")
    second = save(check(shared, model("m.onnx", finding()), base_commit="b" * 40, notes=("n",)), "2.json")
    done = run("report", first, second, "--format", "json")
    assert (done.code, done.json["base_commit"]) == (1, None)
    assert [each["path"] for each in done.json["models"]] == ["m.onnx", "m.onnx", "shared.onnx", "z.onnx"]
    assert [note.partition(":")[0] for note in done.json["notes"]] == [
        "n",
        "listed once for each different result",
        "the reports have different bases",
    ]


@pytest.mark.parametrize(
    ("claimed", "only", "code"),
    [
        ("pass", model("m", finding(), status="pass"), 1),
        ("pass", model("m", finding(), status="skipped"), 1),
        ("pass", model("m", status="fail"), 1),
        ("fail", model("m", error="m: truncated"), 2),
        ("fail", model("m"), 1),
        ("error", model("m"), 2),
    ],
)
def test_the_status_is_the_worst_that_the_report_shows(run, claimed, only, code):
    write("r.json", json.dumps({**check(only).to_dict(), "status": claimed}))
    assert run("report", "r.json").code == code
    assert "passed" not in run("report", "r.json", "--format", "markdown").out
    assert run("report", "r.json", "--format", "github").out.startswith("::error ")


def test_unknown_keys_load_and_few_are_needed(run):
    found = {"rule": "r", "kind": "violation", "severity": "warning", "message": "m", "later": [{}]}
    only = {"path": "m", "status": "pass", "metrics": {"later": 1}, "diff": {}, "budgets": [{}], "findings": [found]}
    document = {"kind": "check", "schema_version": 1, "status": "pass", "models": [only], "later": None}
    VALIDATOR.validate(document)
    write("r.json", json.dumps(document))
    assert [run("report", "r.json", "--format", name).code for name in FORMATS] == [0] * len(FORMATS)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "it is empty"),
        (b"\xff\x00binary\x80", "not a JSON report"),
        (b'{"kind": "check"', "not a JSON report"),
        (b"[" * 200_000, "nested over 32 deep"),
        (b'["\\\\", ' + b"[" * 40, "nested over 32 deep"),
        (b"[" + b"[]," * 1_000_001, "over 1,000,000 lists"),
        (b"[]", "not the JSON of a check"),
        (b'{"kind": "inspect", "schema_version": 1}', "not the JSON of a check"),
        (b'{"kind": "check", "schema_version": 2}', "or a later one"),
        (edited(["models"], KeyError), "models is missing"),
        (edited(["status"], "fine"), "status is not one of pass, fail, error"),
        (edited(["models", 0, "path"], 3), "models[0].path is a whole number, not text"),
        (edited(["models", 0, "budgets", 0, "metric"], "\n::error::"), "not a metric's name"),
        (edited(["models", 0, "metrics", "params"], True), "params is true or false"),
        (edited(["models", 0, "metrics", "params"], 10**400), "not a figure"),
        (edited(["models", 0, "metrics", "params"], float("nan")), "params is not a figure"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_report_is_refused(run, content, said):
    done = run("report", write("r.json", content if isinstance(content, bytes) else json.dumps(content)))
    assert (done.code, done.out) == (2, "")
    assert done.err.startswith("modelgate: error: r.json: ") and said in done.err


def test_brackets_in_names_are_not_nesting(run):
    assert run("report", save(check(model('\\"' + "[" * 99)))).code == 0


def test_the_size_limit_is_for_all_files_together(run, monkeypatch):
    report = save(check(model()))
    monkeypatch.setattr(parsing, "MOST_BYTES", report.stat().st_size)
    assert run("report", report).code == 0
    assert "limit" in run("report", report, report).err


def test_no_edit_of_a_report_crashes_a_reporter(run):
    """Each kind of place is emptied or zeroed in turn. A crash is an exception here."""
    kinds = {}
    for path, value in places(json.loads(VERSION_1.read_text())):
        kinds.setdefault(tuple(key for key in path if isinstance(key, str)), (path, value))
    opened = 0
    for path, value in list(kinds.values())[1:]:
        for other in (KeyError, type(value)(), *([-1, 10**99] if type(value) is int else [])):
            document = edited(path, other)
            if path[0] == "models" and path[1:]:
                document["models"] = document["models"][path[1] :][:1]
            try:
                result = saved.load([str(write("r.json", json.dumps(document)))])
            except saved.ModelgateError:
                continue
            opened += all(render(result, name) for name in ("text", "markdown", "github", "junit"))
    assert opened > len(kinds)


def test_the_schema_describes_real_output(run):
    VALIDATOR.check_schema(schema())
    old, new = FIXTURES / "core/kws.tflite", FIXTURES / "core/kws_wider.tflite"
    for command in (("inspect", old), ("inspect", FIXTURES / "core/mlp.onnx"), ("diff", old, new), ("check", old)):
        VALIDATOR.validate(run(*command, "--format", "json").json)
    VALIDATOR.validate(json.loads(VERSION_1.read_text()))
    assert not VALIDATOR.is_valid(edited(["models", 0, "metrics", "params"], "many"))
    assert not VALIDATOR.is_valid(edited(["models", 0, "path"], KeyError))
