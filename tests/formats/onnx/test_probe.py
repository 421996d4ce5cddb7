import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.analysis.run.networks import (
    SAMPLES,
    X,
    assert_figures,
    assert_network,
    expected,
    node,
    save_network,
    save_onnx,
)

pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.usefixtures("project")
BOUNDS = {"zero": np.float32(0), "six": np.float32(6), "eight": np.float32(8)}
TIMES_EIGHT = node("Mul", ["x", "eight"], ["z"])


@pytest.fixture
def activations(summarize):
    return lambda path, samples=SAMPLES: summarize(path, "--collection", "activations", "--inputs", samples)


def test_figures_equal_numpys(activations):
    found = activations(save_network())
    assert_network(found)
    assert [(each["name"], each["op"]) for each in found["summaries"]][1] == ("saturating", "Clip")
    assert found["samples"] == 24 and found["runtime"].startswith("ONNX Runtime")


def test_external_data_in_another_folder(activations, project):
    (project / "models").mkdir()
    path = save_network(path="models/m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    assert_network(activations(path))


@pytest.mark.parametrize(
    ("nodes", "opset", "top"),
    [
        ([node("Clip", ["z"], ["y"], min=0.0, max=6.0)], 10, 6),
        ([node("Clip", ["z", "zero"], ["y"])], 21, None),
        (
            [
                node("Constant", [], ["whole"], value=numpy_helper.from_array(np.int64(6))),
                node("Cast", ["whole"], ["top"], to=1),
                node("Clip", ["z", "zero", "top"], ["y"]),
            ],
            21,
            6,
        ),
    ],
)
def test_clip_however_its_bounds_are_given(activations, nodes, opset, top):
    (found,) = activations(save_onnx([TIMES_EIGHT, *nodes], BOUNDS, opset=opset))["summaries"]
    assert_figures(found, expected(X * 8, top))


def test_another_clip_is_no_activation(activations):
    found = activations(save_onnx([node("Clip", ["x", "zero", "eight"], ["y"])], BOUNDS))
    assert found["notes"] == ["the model was not run: it has no activation function"]


def test_softplus_has_zeros_and_tanh_only_a_histogram(activations):
    found = activations(save_onnx([node("Softplus", ["x"], ["a"]), node("Tanh", ["x"], ["b"])]))["named"]
    assert_figures(found["a"], {"zeros": (X < 0).mean(), "sixes": None, "mean": np.logaddexp(0, X).mean()})
    assert_figures(found["b"], {"zeros": None, "mean": np.tanh(X).mean()})


def test_each_call_of_a_nested_function_is_seen(activations):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    clip = node("Clip", ["a", "low", "high"], ["b"], "clip")
    inner = helper.make_function("local", "Inner", ["a", "low", "high"], ["b"], [clip], opsets)
    call = node("Inner", ["a", "low", "high"], ["b"], "inner", domain="local")
    outer = helper.make_function("local", "Outer", ["a", "low", "high"], ["b"], [call], opsets[1:])
    calls = [node("Outer", [source, "zero", "six"], [f"{source}_out"], source, domain="local") for source in "xz"]
    found = activations(save_onnx([TIMES_EIGHT, *calls], BOUNDS, functions=[inner, outer]))["named"]
    assert_figures(found["x/inner/clip"], expected(X, 6))
    assert_figures(found["z/inner/clip"], expected(X * 8, 6))


def test_what_is_inside_a_branch_is_said_to_be_unobserved(activations):
    def branch(kind):
        return helper.make_graph([node(kind, ["x"], [kind])], kind, [], [onnx.ValueInfoProto(name=kind)])

    choice = node("If", ["flag"], ["y"], "if", then_branch=branch("Relu"), else_branch=branch("Neg"))
    found = activations(save_onnx([choice, node("Relu", ["y"], ["after"])], {"flag": True}))
    assert list(found["named"]) == ["after"]
    assert found["unobserved"][0]["name"] == "if/Relu" and "inside If" in found["unobserved"][0]["reason"]


@pytest.mark.parametrize(("kind", "kernel", "channels"), [("Conv", (4, 2, 1), 4), ("MatMul", (3, 4), 4)])
def test_channels_follow_the_layer_before(activations, kind, kernel, channels):
    np.save("s.npy", np.ones((5, 2, 3), np.float32))
    weights = np.ones(kernel, np.float32)
    np.moveaxis(weights, kernel.index(4), 0)[0] = -1
    nodes = [node(kind, ["x", "w"], ["z"]), node("Relu", ["z"], ["y"])]
    (found,) = activations(save_onnx(nodes, {"w": weights}, {"x": ("float32", [1, 2, 3])}), "s.npy")["summaries"]
    assert (found["channels"], found["dead_channels"]) == (channels, 0.25)


def test_a_relu6_that_the_quantizer_left_to_the_range(activations):
    stored = {"w": 8 * np.eye(6, dtype=np.float32), "step": np.float32(6 / 255), "zero": np.int8(-128)}
    nodes = [node("MatMul", ["x", "w"], ["z"]), node("QuantizeLinear", ["z", "step", "zero"], ["y"])]
    (found,) = activations(save_onnx(nodes, stored))["summaries"]
    assert_figures(found, expected(X * 8, 6), 0.005)


def test_nodes_of_one_name_stay_apart(activations):
    nodes = [node("Relu", ["x"], ["a"], "b"), node("Relu", ["a"], ["b"]), node("Relu", ["b"], ["b_1"])]
    assert list(activations(save_onnx(nodes))["named"]) == ["b", "b_2", "b_1"]
