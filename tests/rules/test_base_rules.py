import hashlib
import os
from pathlib import Path

import pytest

from tests.analysis.compare.models import network, safetensors, values
from tests.gate.repos import GROWTH, STRICT, WIDER, commit
from tests.support import copy, write

pytestmark = pytest.mark.usefixtures("repo")
CUSTOM = ("Mystery", {"domain": "acme"})


@pytest.fixture
def changed(check):
    def compare(rules, old, new):
        network("m.onnx", **old)
        commit(f"extends: []\nrules: {rules}")
        network("m.onnx", **new)
        return check("--base", "HEAD")

    return compare


@pytest.mark.parametrize(
    ("allowance", "passes"),
    [
        ("13", True),
        ("12", False),
        ("15.9%", True),
        ("15.8%", False),
        ("[1%, 13]", True),
        ("[20%, 1]", True),
        ("0", False),
    ],
)
def test_the_larger_allowance_holds_to_the_unit(changed, allowance, passes):
    done = changed(f"{{max-growth: {{params: {allowance}}}}}", {}, {"widths": (8, 7, 4)})
    assert [(each["subject"], each["actual"]) for each in done.findings] == ([] if passes else [("params", 95)])


def test_shrinking_passes(changed):
    assert changed("{max-growth: {params: 0, macs: 0%}}", {"widths": WIDER}, {}).code == 0


@pytest.mark.parametrize(
    ("more", "new", "kinds"),
    [("", {}, ["unchecked"]), (", allow-incomplete: true", {}, []), ("", {"widths": WIDER}, ["violation"])],
)
def test_a_lower_bound_can_only_prove_growth(changed, more, new, kinds):
    done = changed(f"{{max-growth: {{macs: 5%{more}}}}}", {}, {"tail": CUSTOM, **new})
    assert [each["kind"] for each in done.findings] == kinds


@pytest.mark.parametrize("allowance", ["0.05", "5 pounds", "[]", "-5%"])
def test_a_bad_allowance(run, allowance):
    network("m.onnx")
    write("modelgate.yaml", f"rules:\n  max-growth: {{params: {allowance}}}")
    done = run("check")
    assert (done.code, "modelgate.yaml:2" in done.err) == (2, True)


def test_without_a_base_they_are_skipped(check):
    network("m.onnx")
    write("modelgate.yaml", STRICT)
    assert [each["reason"] for each in check().models["m.onnx"]["skipped"]] == ["no base"] * 3


@pytest.mark.parametrize(
    ("new", "subjects"),
    [
        ({"tail": ("Tanh", {})}, ["Tanh"]),
        ({"opset": 18}, ["ai.onnx"]),
        ({"opset": 13, "ir": 7}, []),
        ({"ir": 9}, ["IR"]),
        ({"tail": CUSTOM}, ["new operators or versions"]),
        ({"widths": (8, 6, 6, 4)}, []),
    ],
)
def test_new_ops(changed, new, subjects):
    assert [each["subject"] for each in changed("{new-ops: error}", {}, new).findings] == subjects


def test_a_raised_operator_version(check):
    copy("diff/shallow.tflite", "m.tflite")
    commit("extends: []\nrules: {new-ops: error}")
    copy("core/kws.tflite", "m.tflite")
    (finding,) = check("--base", "HEAD").findings
    assert any(line.startswith("the FULLY_CONNECTED version rose from 1 to") for line in finding["details"])


@pytest.mark.parametrize(
    ("pins", "new", "subjects"),
    [
        ("", {"tap": "first"}, ["h0"]),
        ("outputs: [h0, y]", {"tap": "first"}, []),
        ("inputs: [x]", {"tap": "first"}, ["h0"]),
        ("outputs: {severity: warning, expect: [z]}", {"output": "z"}, ["y"]),
        ("outputs: [z]", {"output": "z"}, []),
        ("outputs: [y]", {"widths": (8, 6, 5)}, ["y"]),
        ("outputs: [{name: y, shape: [null, 5]}]", {"widths": (8, 6, 5)}, []),
        ("inputs: [{name: x, dtype: float16}]", {"dtype": "float16"}, ["y"]),
    ],
)
def test_what_is_pinned_is_left_to_the_pin(changed, pins, new, subjects):
    done = changed(f"{{interface-change: error, {pins}}}", {}, new)
    assert [(each["rule"], each["subject"]) for each in done.findings] == [("interface-change", s) for s in subjects]


def test_a_new_scale_is_no_change_of_interface_and_one_warning(check):
    copy("core/kws.tflite", "m.tflite")
    commit("extends: []\nrules: {interface-change: {severity: error, ignore: [unseen]}}")
    copy("core/kws_wider.tflite", "m.tflite")
    assert check("--base", "HEAD").findings == []
    write("modelgate.yaml", "rules: {interface-change: {ignore: [unseen]}}")
    (finding,) = check("--base", "HEAD").findings
    assert (finding["rule"], finding["severity"], finding["subject"]) == ("preprocessing-change", "warning", "scales")
    assert finding["message"].startswith("input audio requantized: scale")


def test_the_interface_of_a_weights_file_is_its_tensors(check):
    old = {name: values(name, 4, 4) for name in ("kept.w", "lm_head.weight", "wide.w", "half.w", "before.w")}
    safetensors("m.safetensors", old)
    commit(STRICT.replace("10%", "10%, macs: 1%"))
    new = {"kept.w": values(1, 4, 4), "wide.w": values(2, 4, 90), "half.w": values(3, 4, 4, dtype="float16")}
    safetensors("m.safetensors", {**new, "after.w": old["before.w"], "extra.b": values(4, 3)})
    done = check("--base", "HEAD")
    assert [each["message"] for each in done.findings if each["rule"] == "interface-change"] == [
        "weight before.w renamed: before.w -> after.w",
        "weight lm_head.weight removed (float32 4x4)",
        "weight wide.w reshaped: 4x4 -> 4x90",
    ]
    assert GROWTH in done.rules
    assert [each["rule"] for each in done.models["m.safetensors"]["skipped"]] == ["max-growth", "new-ops"]


@pytest.mark.parametrize(
    ("ignore", "messages"),
    [
        ("[]", ["3 weights reshaped"]),
        ("[a.w]", ["2 weights reshaped"]),
        ("['*.w']", ["weight a.b reshaped: 4x4 -> 4x5"]),
        ("[weights reshaped]", []),
    ],
)
def test_weights_that_changed_alike_are_one_finding_and_each_can_be_ignored(check, run, ignore, messages):
    names = ("a.b", "a.w", "b.w")
    safetensors("m.safetensors", {name: values(name, 4, 4) for name in names})
    commit(f"extends: []\nrules: {{interface-change: {{severity: error, ignore: {ignore}}}}}")
    safetensors("m.safetensors", {name: values(name, 4, 5) for name in names})
    done = check("--base", "HEAD")
    assert [each["message"] for each in done.findings] == messages
    assert done.json["findings"] == []
    assert "Interface: weight" not in run("check", "--base", "HEAD", "--format", "markdown").out


@pytest.mark.parametrize("path", ["m.onnx", "odd: #name.onnx"])
def test_the_accept_line_allows_exactly_this_content(check, path):
    network(path)
    commit(STRICT)
    network(path, WIDER)
    line = check("--base", "HEAD").models[path]["accept"]
    assert line.endswith(f": sha256:{hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12]}")
    write("modelgate.yaml", f"{STRICT}accept:\n  {line}")
    done = check("--base", "HEAD", "--strict")
    assert (done.code, done.rules) == (0, [("max-growth", "warning", "violation")])
    assert (done.models[path]["accepted"], done.models[path]["accept"]) == (True, None)
    assert [each["kind"] for each in done.json["limit_changes"]] == ["accept"]
    write("modelgate.yaml", f"{STRICT}accept:\n  {line[:-6]}")
    assert check("--base", "HEAD").rules == [GROWTH]
    write("modelgate.yaml", f"{STRICT}accept:\n  {line}")
    network(path, WIDER, "xy")
    assert check("--base", "HEAD").rules == [GROWTH]


def test_accept_covers_every_file_and_only_the_base_rules(check):
    config = STRICT.replace("rules: {", "rules: {max-params: 100, ")
    network("m.onnx", data="m.data")
    commit(config)
    network("m.onnx", WIDER, data="m.data")
    write("modelgate.yaml", f"{config}accept:\n  {check('--base', 'HEAD').models['m.onnx']['accept']}")
    assert [rule[:2] for rule in check("--base", "HEAD").rules] == [("max-params", "error"), ("max-growth", "warning")]
    network("m.onnx", WIDER, "xy", data="m.data")
    assert GROWTH in check("--base", "HEAD").rules


def test_a_removal_is_accepted_too(check):
    network("m.onnx")
    commit(STRICT)
    os.remove("m.onnx")
    done = check("--base", "HEAD")
    assert done.code == 1
    write("modelgate.yaml", f"{STRICT}accept:\n  {done.models['m.onnx']['accept']}")
    assert check("--base", "HEAD").code == 0


def test_growth_and_accept_work_on_a_model_that_is_not_read(repo, check):
    write("a.mnn", bytes(100))
    commit(STRICT)
    assert check("--save-baseline", "../b.json").code == 0
    write("a.mnn", bytes(150))
    for base in (["--base", "HEAD"], ["--baseline", "../b.json"]):
        done = check(*base)
        assert (done.rules, done.models["a.mnn"]["diff"]) == ([GROWTH], None)
    write("modelgate.yaml", f"{STRICT}accept: {{{done.models['a.mnn']['accept']}}}")
    assert check("--base", "HEAD").code == 0
