import json

import pytest

import modelgate
from tests.rules.linting import parse, save
from tests.support import copy, write


@pytest.fixture
def findings(project):
    def of(fixture, rules):
        path = copy(f"core/{fixture}", fixture)
        write("modelgate.yaml", f"extends: []\nrules:\n  {rules}")
        return modelgate.check(path).models[0].findings

    return of


def test_a_value_equal_to_its_limit_passes(findings):
    assert findings("mlp.onnx", "max-params: 592") == ()


def test_a_failure_says_by_how_much_and_why(findings):
    (finding,) = findings("mlp.onnx", "max-params: 500")
    assert finding.message == "592 is over the limit of 500 by 92 (18.4%)"
    assert finding.details == ("largest: onnx::MatMul_7 512; head.weight 64; encoder.bias 16",)
    assert (finding.actual, finding.limit, str(finding.location)) == (592, 500, "modelgate.yaml:3")


def test_sizes_are_exact_where_rounding_would_make_them_equal(findings):
    assert findings("mlp.onnx", "max-weight-bytes: 2367")[0].message.startswith("2,368 B is over the limit of 2,367 B")


@pytest.mark.parametrize(("rules", "kinds"), [("max-ops: 5", []), ("{}", ["unchecked"])])
def test_a_rule_that_cannot_apply_is_skipped_unless_the_entry_asks(project, rules, kinds):
    copy("core/training", ".")
    (project / "model.ckpt.meta").unlink()
    entry = "{max-ops: 5}" if kinds else "{}"
    write("modelgate.yaml", f"extends: []\nrules:\n  {rules}\nmodels: [{{path: model.ckpt.index, rules: {entry}}}]")
    (model,) = modelgate.check().models
    assert [finding.kind for finding in model.findings] == kinds
    assert [each.rule for each in model.skipped] == ([] if kinds else ["max-ops"])


@pytest.mark.parametrize(("allow", "kinds"), [("false", ["unchecked"]), ("true", [])])
def test_a_lower_bound_is_unchecked_unless_allowed(project, allow, kinds):
    unsized = 'attr {key: "dtype" value {type: DT_FLOAT}} attr {key: "shape" value {shape {unknown_rank: true}}}'
    write("g.pbtxt", f'node {{name: "v" op: "VariableV2" {unsized}}}')
    write("modelgate.yaml", f"extends: []\nrules: {{max-params: {{limit: 1M, allow-incomplete: {allow}}}}}")
    assert [finding.kind for finding in modelgate.check().models[0].findings] == kinds


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        ('{match: "/encoder/*", max-params: 527}', [("/encoder/*", 528)]),
        ('{match: "encoder/*", max-params: 528}', []),
        ('{match: "*", each: true, max-bytes: 100}', [("onnx::MatMul_7", 2048), ("head.weight", 256)]),
        ('{match: "decoder/*", max-params: 1M}', [("decoder/*", None)]),
    ],
)
def test_weight_budgets(findings, budget, expected):
    assert [(f.subject, f.actual) for f in findings("mlp.onnx", f"weight-budgets: [{budget}]")] == expected


@pytest.mark.parametrize(
    ("fixture", "rule", "messages"),
    [
        ("mlp.onnx", "outputs: [495]", []),
        ("mlp.onnx", 'inputs: [{name: x, dtype: float32, shape: [null, "*"]}]', []),
        ("mlp.onnx", "inputs: [{name: x, shape: [1, 32]}]", ["input x has shape batch x 32, expected 1x32"]),
        ("mlp.onnx", "inputs: [{name: x, shape: [null, null]}]", ["input x has shape batch x 32, expected ?x?"]),
        ("mlp.onnx", "inputs: [{name: x, dtype: int8}]", ["input x has dtype float32, expected int8"]),
        ("mlp.onnx", "outputs: [no]", ["missing output no", "unexpected output 495 (float32 batch x 4)"]),
        ("kws.tflite", "inputs: [serving_default_audio:0]", []),
        ("kws.tflite", "outputs: [{name: scores, scale: 0.0039, zero-point: -128}]", []),
        (
            "kws.tflite",
            "outputs: [{name: scores, scale: 0.004}]",
            ["output scores has scale 0.00390625, expected 0.004"],
        ),
        ("kws.tflite", "outputs: [{name: scores, zero-point: 0}]", ["output scores has zero point -128, expected 0"]),
        ("ranker", "outputs: [scores, best]", []),
        ("frozen.pb", "outputs: [scores:0]", []),
    ],
)
def test_pinned_inputs_and_outputs(findings, fixture, rule, messages):
    assert [finding.message for finding in findings(fixture, rule)] == messages


def test_a_new_order_is_one_finding(project):
    write("g.pbtxt", 'node {name: "a" op: "Placeholder"} node {name: "b" op: "Placeholder"}')
    write("modelgate.yaml", "extends: []\nrules: {inputs: [b, a]}")
    (finding,) = modelgate.check().models[0].findings
    assert finding.message == "inputs are reordered: the order is a, b; expected b, a"


def test_operator_lists_see_every_subgraph(findings):
    assert [f.subject for f in findings("signatures.tflite", "forbidden-ops: [Flex*, LESS]")] == ["FlexErf", "LESS"]
    assert [f.subject for f in findings("mlp.onnx", "allowed-ops: [Mat*, Add]")] == ["Relu"]


def test_absurd_sizes_fail_that_model_alone(project, run):
    save(parse(f"(float[{','.join([str(2**62)] * 18)}] x) => (y) {{ y = MatMul(x, x) }}"))
    write("modelgate.yaml", json.dumps({"rules": {"max-macs": "1G"}}))
    assert "impossible shape" in run("check", "--format", "json").findings[0]["message"]
    for command in ("inspect", "profile", "advise"):
        assert run(command, "model.onnx", "--format", "text").code == 0
