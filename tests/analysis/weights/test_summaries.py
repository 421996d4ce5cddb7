import json

import ml_dtypes
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from modelgate.analysis.weights import dequantize
from tests.analysis.run.networks import FOLDER, WEIGHTS, assert_figures, moments, node, save_network, save_onnx
from tests.support import write

pytestmark = pytest.mark.usefixtures("project")
RANDOM = np.random.default_rng(0)


def constant(name, dtype, shape, values=""):
    sizes = " ".join(f"dim {{ size: {size} }}" for size in shape)
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {sizes} }} {values} }}"
    attributes = f'attr {{ key: "dtype" value {{ type: {dtype} }} }} attr {{ key: "value" value {{ {tensor} }} }}'
    return f'node {{ name: "{name}" op: "Const" {attributes} }}\n'


def test_figures_equal_numpys(summarize):
    found = summarize(save_network())["named"]
    for name, values in WEIGHTS.items():
        assert_figures(found[name], moments(values), 1e-12)
        histogram = found[name]["histogram"]
        assert histogram["counts"] == np.histogram(values.astype(float), histogram["edges"])[0].tolist()
    assert (found["six"]["value"], found["six"]["histogram"]) == (6, None)


def test_what_is_not_finite_is_counted_and_kept_out_of_the_rest(run):
    stored = {"some": np.float32([np.nan, np.inf, 0, 2]), "all": np.float32([np.nan] * 2), "one": np.float32(np.inf)}
    path = save_onnx([node("Relu", ["x"], ["y"])], stored | {"flags": [True], "none": np.float32([])})
    done = run("summarize", path, "--format", "json")
    some, every, one, none = json.loads(done.out, parse_constant=pytest.fail)["summaries"]
    assert_figures(some, {"non_finite": 2, "mean": 1, "max": 2, "zeros": 0.25})
    assert (every["non_finite"], every["mean"], every["histogram"], one["value"], none["count"]) == (
        2,
        None,
        None,
        None,
        0,
    )
    assert done.json["notes"] == ["skipped as boolean: flags"]
    assert [run("summarize", path, "--format", kind).code for kind in ("text", "html")] == [0, 0]


def test_a_constant_that_repeats_its_last_value_is_not_expanded(summarize):
    path = write("m.pbtxt", constant("c", "DT_FLOAT", [10**6, 10**6], "float_val: [0, 3]"))
    found = summarize(path)["named"]["c"]
    assert (found["count"], found["zeros"], found["histogram"]["counts"][-1]) == (10**12, 1e-12, 10**12 - 1)


@pytest.mark.parametrize(
    ("mode", "values"), [("MIN_COMBINED", [-1.003, 1.547]), ("MIN_FIRST", [-1, 1.55]), ("SCALED", [0, 1.547])]
)
def test_tensorflows_dequantize(summarize, mode, values):
    graph = constant("q", "DT_QUINT8", [2], "int_val: [0, 255]")
    graph += constant("low", "DT_FLOAT", [], "float_val: -1.003") + constant("high", "DT_FLOAT", [], "float_val: 1.547")
    graph += f"""node {{ name: "w" op: "Dequantize" input: ["q", "low", "high"]
        attr {{ key: "T" value {{ type: DT_QUINT8 }} }} attr {{ key: "mode" value {{ s: "{mode}" }} }} }}"""
    assert_figures(summarize(write("m.pbtxt", graph))["named"]["q"], moments(values))


@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.int4])
@pytest.mark.parametrize(
    ("scales", "attributes"),
    [
        ((), {}),
        ((5,), {"axis": 0}),
        ((7,), {}),
        ((8,), {"axis": -1}),
        ((5, 7, 2), {"axis": 2, "block_size": 4}),
        ((5, 7, 3), {"axis": 2, "block_size": 3}),
        ((5, 2, 8), {"axis": 1, "block_size": 4}),
        ((3, 7, 8), {"axis": 0, "block_size": 2}),
    ],
)
def test_dequantizing_equals_onnxs_reference(summarize, monkeypatch, dtype, scales, attributes):
    # Pieces that end in the middle of rows and blocks.
    monkeypatch.setattr(dequantize, "_PIECE", 12)
    stored = {
        "w": RANDOM.integers(-8, 8, (5, 7, 8)).astype(dtype),
        "scale": RANDOM.uniform(0.1, 2, scales).astype(np.float32),
        "zero": RANDOM.integers(-3, 3, scales).astype(dtype),
    }
    path = save_onnx([node("DequantizeLinear", list(stored), ["y"], **attributes)], stored, inputs={})
    (real,) = ReferenceEvaluator(path).run(None, {})
    found = summarize(path)["named"]["w"]
    assert found["dequantized"]
    assert_figures(found, moments(real) | {"zeros": (real == 0).mean()})


@pytest.mark.parametrize("zero_points", [{}, {"zero": RANDOM.integers(0, 256, 8).astype(np.uint8)}])
def test_packed_blocks_equal_onnx_runtimes(summarize, zero_points):
    onnxruntime = pytest.importorskip("onnxruntime")
    stored = {"w": RANDOM.integers(0, 256, (4, 3, 8)).astype(np.uint8), "scale": RANDOM.random(12, np.float32)}
    stored |= zero_points
    product = node("MatMulNBits", ["x", *stored], ["y"], domain="com.microsoft", K=40, N=4, bits=4, block_size=16)
    path = save_onnx([product], stored, {"x": ("float32", [40, 40])})
    (real,) = onnxruntime.InferenceSession(path).run(None, {"x": np.eye(40, dtype=np.float32)})
    assert_figures(summarize(path)["named"]["w"], moments(real))


def test_a_dynamically_quantized_kernel_finds_its_scale_after_the_product(summarize):
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["q", "x_scale", "x_zero"]),
        node("MatMulInteger", ["q", "w", "x_zero", "zero"], ["product"]),
        node("Cast", ["product"], ["cast"], to=1),
        node("Mul", ["x_scale", "scale"], ["both"]),
        node("Mul", ["cast", "both"], ["scaled"]),
        node("Add", ["scaled", "c"], ["y"]),
    ]
    stored = {"w": np.int8([[1, 2]] * 6), "zero": np.int8([0, 1]), "scale": np.float32([2, 8]), "c": np.float32([1, 1])}
    found = summarize(save_onnx(nodes, stored))["named"]
    assert_figures(found["w"], {"min": 2, "max": 8})
    assert (found["w"]["kind"], found["c"]["kind"]) == ("kernel", "bias")


@pytest.mark.parametrize(("scale", "cause"), [("x", "computed when the model runs"), ("s", "3 scales do not fit")])
def test_a_weight_that_cannot_be_dequantized_says_so(summarize, scale, cause):
    stored = {"w": np.int8([[1, 9]]), "s": np.float32([1, 2, 3])}
    found = summarize(save_onnx([node("DequantizeLinear", ["w", scale], ["y"])], stored))
    assert (found["named"]["w"]["max"], found["named"]["w"]["dequantized"]) == (9, False)
    assert "w: shown as stored" in found["notes"][0] and cause in found["notes"][0]


@pytest.mark.parametrize(("model", "tolerance"), [("int8.tflite", 0.01), ("saved", 1e-6), ("frozen.pb", 1e-6)])
@pytest.mark.parametrize(("collection", "ending"), [("kernels", "kernel"), ("biases", "bias")])
def test_the_graph_tells_kernels_from_biases(summarize, model, tolerance, collection, ending):
    found = summarize(FOLDER / model, "--collection", collection)["summaries"]
    wanted = [values.mean() for name, values in WEIGHTS.items() if name.endswith(ending)]
    assert sorted(each["mean"] for each in found) == pytest.approx(sorted(wanted), abs=tolerance)


def test_place_wins_over_name_and_names_decide_the_rest(summarize):
    vector, matrix = np.ones(6, np.float32), np.ones((6, 6), np.float32)
    stored = {"bias": matrix, "c": vector, "a.weight": matrix, "norm.weight": vector, "a.bias": vector}
    nodes = [node("MatMul", ["x", "bias"], ["p"]), node("Add", ["c", "p"], ["y"])]
    found = summarize(save_onnx(nodes, stored | {"a.bias_scale": vector}))["summaries"]
    assert [each["kind"] for each in found] == ["kernel", "bias", "kernel", "other", "bias", "other"]


def test_variables(summarize):
    assert sorted(summarize(FOLDER / "saved", "--collection", "variables")["named"]) == [f"v{at}" for at in range(6)]
    assert summarize(FOLDER / "frozen.pb", "--collection", "variables")["notes"] == ["the model has no variables"]


def test_the_filter_is_anchored_at_the_start(summarize, run):
    path = save_network()
    assert list(summarize(path, "--filter", "dead|s.*bias")["named"]) == ["saturating_bias", "dead_kernel", "dead_bias"]
    assert "no weight's name starts with a match of kernel" in summarize(path, "--filter", "kernel")["notes"][0]
    assert "not a regular expression" in run("summarize", path, "--filter", "(").err


def test_a_variable_without_its_checkpoint_is_listed_as_not_observed(run):
    attributes = (
        'attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape { dim { size: 2 } } } }'
    )
    done = run("summarize", write("m.pbtxt", f'node {{ name: "v" op: "VariableV2" {attributes} }}'))
    assert "not observed: v: the model does not hold these values" in done.out


def test_text_has_sparklines_and_scalars_and_names_stay_inert(run):
    stored = {"\x1b[2Jw": np.float32([0] * 64 + [1]), "step": np.int64(123456789)}
    out = run("summarize", save_onnx([node("Relu", ["x"], ["y"])], stored)).out
    assert "\x1b" not in out and f"█{' ' * 14}▁" in out and "int64      123456789" in out


def test_a_shape_that_is_named_after_a_bias_is_not_one(run):
    path = save_onnx([node("Reshape", ["x", "conv_bias_reshape_shape"], ["y"])], {"conv_bias_reshape_shape": [-1, 6]})
    assert run("summarize", path, "--collection", "biases", "--format", "json").json["summaries"] == []
