"""A format is one registry row. All that it does not answer is skipped or unchecked."""

import json

import numpy as np
import pytest

from modelgate.report import formats
from modelgate.rules.registry import RULES
from tests.end_to_end.seams import toy
from tests.gate.repos import commit
from tests.support import write

# Each means something in TensorFlow, TFLite or ONNX, and nothing here.
FOREIGN = ["MatMul", "Relu", "Print", "PyFunc", "Dropout", "FlexErf", "ApplyAdam", "CONV_2D"]
OPTIONS = {
    **dict.fromkeys(("max-opset", "max-ir-version", "max-runtime-version"), 9),
    "max-op-versions": {"limits": {"*": 1}},
    "max-growth": {"file-bytes": "1000%", "macs": "1000%"},
    "inputs": ["t0"],
    "outputs": ["t2"],
    "allowed-ops": ["*"],
    "forbidden-ops": ["nothing"],
    "allowed-dtypes": ["float32"],
    "required-weights": ["w"],
    "frozen-weights": ["w"],
    "output-parity": "net.toy",
    "same-interface-as": "net.toy",
    "min-accuracy": "50%",
    "scores": {"accuracy": {"min": 0.5}},
    "max-slowdown": "50%",
    "allowed-formats": ["toy"],
    "forbidden-weights": ["nothing"],
    "min-params": 1,
    "loads-on": ["litert 1.4"],
    "weight-budgets": [{"match": "w", "max-bytes": 1000}],
}
NEED_MEANINGS = {
    *("runs", "output-drift", "output-parity", "min-accuracy", "scores", "max-slowdown", "same-interface-as"),
    *("debug-ops", "training-ops", "custom-ops", "invalid-graph", "dead-activations", "saturated-activations"),
    *("max-macs", "max-flops", "max-peak-activation-bytes", "max-op-output-elements", "max-growth"),
}
DO_NOT_APPLY = {
    "max-trees",
    "max-tree-nodes",
    "max-max-depth",
    "invalid-estimator",
    *("flex-ops", "float-fallback", "signatures", "required-metadata", "unsafe-pickle"),
    *("max-opset", "max-ir-version", "max-op-versions", "max-runtime-version"),
    *("loads-on", "gpu-delegate", "max-arena-bytes", "max-serving-bytes", "max-kv-cache-bytes"),
    *("chat-template", "config-mismatch", "invalid-estimator", "labels"),
}


def every_rule():
    np.savez("samples.npz", t0=np.ones((2, 4), "float32"))
    rules = {name: OPTIONS.get(name, 10**6 if name.startswith("max-") else "error") for name in RULES}
    return json.dumps({"rules": rules, "models": [{"path": "*.toy", "sample-inputs": "samples.npz"}]})


@pytest.fixture
def changed(repo, add_format):
    add_format(toy.row())
    toy.save("net.toy")
    commit(every_rule())
    toy.save("net.toy", width=5)


@pytest.mark.parametrize("types", [("times", "squash"), *((name, name) for name in FOREIGN)])
def test_every_rule_answers_skips_or_is_unchecked(repo, add_format, check, types):
    add_format(toy.row())
    toy.save("net.toy", types)
    commit(every_rule())
    toy.save("net.toy", types, width=5)
    (model,) = check("--base", "HEAD").models.values()
    by_kind = {
        kind: {each["rule"] for each in model["findings"] if each["kind"] == kind}
        for kind in ("unchecked", "violation")
    }
    assert by_kind == {
        "unchecked": NEED_MEANINGS | {"allowed-dtypes"},
        "violation": {"dynamic-batch", "frozen-weights"},
    }
    assert {each["rule"] for each in model["skipped"]} == DO_NOT_APPLY
    assert (model["change"], model["metrics"]["params"], model["metrics"]["macs"]) == ("modified", 20, 0)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("inspect", ["net.toy"]),
        ("inspect", ["net.toy-weights", "--ops", "--weights", "--io", "-v", "2"]),
        ("inspect", ["net.toy", "--tensor", "--operator"]),
        *(("profile", ["net.toy", "--view", view]) for view in ("scope", "graph", "op")),
        ("advise", ["net.toy"]),
        ("summarize", ["net.toy"]),
        ("diff", ["HEAD:net.toy", "net.toy"]),
        ("rules", ["--for", "net.toy-weights"]),
    ],
)
def test_every_tool_runs_in_every_format(changed, run, kind, arguments):
    for name in set(formats(kind)) - {"timeline"}:
        done = run(kind, *arguments, "--format", name)
        assert (done.code, done.err) == (0, "") and done.out, name


def test_what_needs_a_runtime_says_so(changed, run):
    assert "no runtime for the toy format" in run("summarize", "net.toy", "--inputs", "samples.npz").err
    assert "is a toy file" in run("profile", "net.toy", "--trace", "samples.npz").err
    assert "needs Python stacks" in run("profile", "net.toy", "--view", "code").err


def test_the_gate_follows_both_files(changed, run, check):
    assert list(check("net.toy-weights", command="hook").models) == list(check().models) == ["net.toy"]
    run("check", "--save-baseline", "b.json", "--format", "json", "-o", "r.json")
    assert [run("report", "r.json", "--format", name).code for name in formats("check")] == [1] * len(formats("check"))
    toy.save("net.toy", width=5, value=2.0)
    assert check("--baseline", "b.json").models["net.toy"]["diff"]["summary"] == "same structure, new values"
    write("modelgate.yaml", run("init", "--stdout").out)
    assert run("check", "--strict").code == 0


def test_a_dialect_completes_the_figures_and_the_lints(project, add_format, check):
    add_format(toy.row(toy.ToyDialect))
    toy.save("net.toy", ("times", "Print", "shout"))
    write("modelgate.yaml", "extends: []\nrules: {max-macs: 1M, debug-ops: error, training-ops: error}")
    model = check().models["net.toy"]
    assert (model["metrics"]["macs"], model["incomplete"]) == (2 * 4 * 3, {})
    assert [(each["rule"], each["subject"]) for each in model["findings"]] == [("debug-ops", "shout")]
