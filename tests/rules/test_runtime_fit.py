"""Operators, precisions, versions and shapes that a runtime cannot take."""

import numpy as np
import onnx
import pytest

from modelgate.formats.onnx import opsets
from tests.rules.linting import LINTS, check, findings, onnx_file, parse, save, subjects, weights_file
from tests.support import read

pytestmark = pytest.mark.usefixtures("project")
WITH_RUNTIME = '"": 13, "com.microsoft": 1'


def one_op(op, opsets='"": 17', x="float[2]", y="float[2]"):
    return onnx_file(f"({x} x) => ({y} y) {{ y = {op}(x) }}", opsets)


@pytest.mark.parametrize(
    ("rule", "setting", "path", "expected"),
    [
        ("custom-ops", "error", "careless", ["EagerPyFunc"]),
        ("custom-ops", "error", "custom.tflite", ["Sinh"]),
        ("custom-ops", "error", "flex.tflite", []),
        ("custom-ops", "error", "served", []),
        ("flex-ops", "error", "flex.tflite", ["FlexErf"]),
        ("flex-ops", "error", "custom.tflite", []),
        ("float-fallback", "error", "fallback.tflite", ["SIN"]),
        ("float-fallback", "error", "hybrid.tflite", ["FULLY_CONNECTED"]),
        ("float-fallback", "error", "int8.tflite", []),
        ("float-fallback", "error", "float16.tflite", []),
        ("float-fallback", {"allow-weight-only": True}, "hybrid.tflite", []),
        ("float-fallback", {"allow-weight-only": True}, "fallback.tflite", ["SIN"]),
        ("float-fallback", {"hybrid-only": True}, "fallback.tflite", []),
        ("float-fallback", {"hybrid-only": True, "applies-to": "all"}, "fallback.tflite", ["SIN"]),
        ("float-fallback", {"applies-to": "all"}, "float.tflite", ["model"]),
        ("allowed-dtypes", ["int*"], "int8.tflite", ["activations/float32"]),
        ("allowed-dtypes", {"weights": ["int*"]}, "int8.tflite", []),
        ("allowed-dtypes", ["float32"], "float16.tflite", ["weights/float16"]),
        ("allowed-dtypes", {"activations": ["float32"]}, "float16.tflite", []),
        ("allowed-dtypes", {"activations": ["float32", "int32", "bool"]}, "served", []),
        ("allowed-dtypes", ["float16"], "plain.pt", ["weights/float32"]),
        ("static-shapes", "error", "served", ["x"]),
        ("static-shapes", {"batch": "any"}, "served", []),
        ("static-shapes", "error", "careless", []),
        ("dynamic-batch", "error", "careless", ["mask", "x"]),
        ("dynamic-batch", "error", "served", []),
        ("dynamic-batch", "error", "int8.tflite", []),
        ("signatures", "error", "careless", ["serving_default"]),
        ("signatures", ["pred*"], "careless", []),
        ("signatures", "error", "served", []),
        ("invalid-graph", "error", "inference.pb", []),
        ("invalid-graph", "error", "served", []),
        ("invalid-graph", "error", "int8.tflite", []),
    ],
)
def test_real_exports(run, rule, setting, path, expected):
    assert subjects(run, path, rule, setting) == expected


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("acme.Warp", ["acme::Warp"]),
        ("com.microsoft.Warp", ["com.microsoft::Warp"]),
        ("BatchedNMS_TRT", ["BatchedNMS_TRT"]),
        ("com.microsoft.Gelu", []),
        ("ai.onnx.ml.Binarizer", []),
    ],
)
def test_onnx_custom_ops(run, op, expected):
    assert subjects(run, one_op(op), "custom-ops") == expected


@pytest.mark.parametrize("rule", ["custom-ops", "invalid-graph"])
def test_a_local_function_is_not_a_missing_operator(run, rule):
    graph = """(float[2] x) => (float[2] y) { y = acme.Twice(x) }
        <domain: "acme", opset_import: ["": 17]> Twice (a) => (b) { b = Add(a, a) }"""
    assert subjects(run, onnx_file(graph, '"": 17, "acme": 1'), rule) == []


@pytest.mark.parametrize(
    ("op", "opsets", "expected"),
    [
        ("Gelu", '"": 19', ["Gelu"]),
        ("Gelu", '"": 20', []),
        ("Upsample", '"": 10', ["Upsample"]),
        ("Warp", '"": 17', ["Warp"]),
        ("acme.Warp", '"": 17', ["acme::Warp"]),
        ("acme.Warp", '"": 17, "acme": 1', []),
        ("LayerNormalization", '"": 13', ["LayerNormalization"]),
        ("LayerNormalization", WITH_RUNTIME, []),
        ("Warp", '"": 999', ["ai.onnx"]),
        ("Warp", '"": 30', ["?ai.onnx"]),
    ],
)
def test_operators_must_be_in_their_opset(run, op, opsets, expected):
    found = findings(run, one_op(op, opsets), "invalid-graph")
    about_types = [each for each in found if each["subject"] != "y"]
    assert [("?" if each["kind"] == "unchecked" else "") + each["subject"] for each in about_types] == expected


def test_the_opset_table_agrees_with_the_installed_onnx():
    known = opsets.opsets()
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain and schema.since_version <= known.newest[""]:
            first, _ = known.standard[schema.name]
            assert onnx.defs.has(schema.name, first) or first > onnx.defs.onnx_opset_version()
            assert first <= schema.since_version


@pytest.mark.parametrize("y", ["float[3]", "float[2]", "float[n]"])
def test_a_stale_stored_shape_passes_since_the_runtime_ignores_it(run, y):
    assert subjects(run, one_op("Relu", y=y), "invalid-graph") == []


def test_a_chain_of_wrong_shapes_is_reported_where_it_starts(run):
    body = "<float[2] a, float[4] b> { [first] a = Add(x, w) [second] b = Add(a, w) [third] y = Add(b, w) }"
    path = onnx_file(f"(float[2] x) => (float[2] y) {body}", w=np.ones(3, "f"))
    (finding,) = findings(run, path, "invalid-graph")
    assert (finding["subject"], finding["details"][0]) == ("first", "and so after it, at: second, third")


def test_float64_weights(run):
    path = weights_file(table=np.zeros(3), scalar=np.float64(1), kernel=np.zeros(3, np.float32))
    assert subjects(run, path, "float64-weights") == ["table"]


def test_onnx_versions_pass_at_their_limit(run):
    path = one_op("Relu", '"": 17, "ai.onnx.ml": 3')
    assert subjects(run, path, "max-opset", 17) == subjects(run, path, "max-ir-version", 9) == []
    assert subjects(run, path, "max-opset", {"limit": 16, "domains": {"ai.onnx.ml": 2}}) == ["ai.onnx", "ai.onnx.ml"]
    assert subjects(run, path, "max-ir-version", 8) == ["ir_version"]


def test_an_operators_own_version_limit_wins_over_a_glob(run):
    version = next(op.version for op in read(LINTS / "int8.tflite").main.ops if op.type == "FULLY_CONNECTED")
    for limit, expected in ((version, []), (version - 1, ["FULLY_CONNECTED"])):
        setting = {"limits": {"FULLY_CONNECTED": limit, "*": 99}}
        assert subjects(run, "int8.tflite", "max-op-versions", setting) == expected


@pytest.mark.parametrize(
    ("limit", "fails"), [("1.4", True), ("1.15", False), ("1.15.0", False), ("1.100", False), ("v1.14.x", True)]
)
def test_runtime_versions_compare_as_numbers(run, limit, fails):
    assert read(LINTS / "float16.tflite").min_runtime_version == "1.15.0"
    assert bool(subjects(run, "float16.tflite", "max-runtime-version", limit)) == fails


def test_outputs_are_judged_once_the_inputs_pass(run):
    assert subjects(run, one_op("Relu", x="float[n]", y="float[n]"), "static-shapes") == ["x"]
    assert subjects(run, one_op("Unique", y="float[n]"), "static-shapes") == ["y"]
    assert subjects(run, one_op("Relu"), "dynamic-batch") == ["x"]
    assert subjects(run, one_op("Relu", x="float[n]"), "dynamic-batch") == ["y"]
    assert subjects(run, one_op("Relu", x="float", y="float"), "dynamic-batch") == []


def test_operator_versions_need_no_limits_key(run):
    (finding,) = findings(run, "int8.tflite", "max-op-versions", {"FULLY_CONNECTED": 1, "severity": "warning"})
    assert (finding["subject"], finding["severity"]) == ("FULLY_CONNECTED", "warning")
    misspelt = check(run, LINTS / "int8.tflite", rules={"max-op-versions": {"ADD": 1, "limit": 1}})
    assert (misspelt.code, misspelt.err.count("unknown key")) == (2, 1)


@pytest.mark.parametrize(
    ("operator", "words"),
    [
        ("MatMul(x)", "has 1 input"),
        ("Relu(x, x)", "has 2 inputs"),
        ("Concat(x, x)", "lacks its attribute axis"),
        ('Add("", x)', "lacks its input A"),
    ],
)
def test_an_operator_that_lacks_an_operand_is_invalid(run, operator, words):
    (finding,) = findings(run, save(parse(f"(float[2, 2] x) => (y) {{ y = {operator} }}")), "invalid-graph")
    assert words in finding["message"]


@pytest.mark.parametrize(
    ("shape", "words"), [([1, 8], "Reshape"), ([2, 8], "Reshape"), ([1, -1], "at any batch size"), ([-1, 8], None)]
)
def test_a_batch_that_is_declared_dynamic_must_be_so(run, shape, words):
    model = parse("(float[n, 2, 4] x) => (float[n, m] y) { y = Reshape(x, shape) }", shape=np.array(shape))
    assert [words in each["message"] for each in findings(run, save(model), "dynamic-batch")] == [True] * bool(words)
