"""What training and debugging leave behind."""

import numpy as np
import pytest

from tests.rules.linting import LINTS, check, findings, onnx_file, subjects, weights_file
from tests.support import read, write

pytestmark = pytest.mark.usefixtures("project")
ONES = np.ones(2, np.float32)


def test_optimizer_state_is_one_finding_for_each_kind_with_its_bytes(run):
    found = findings(run, "training/model.meta", "optimizer-state")
    # Two slots of a 4x3 float32 kernel and two scalars; one average.
    assert [(each["subject"], each["actual"]) for each in found] == [("optimizer", 104), ("average", 48)]
    assert subjects(run, "served", "optimizer-state") == []


@pytest.mark.parametrize(
    ("rule", "path", "expected"),
    [
        ("training-ops", "training/model.meta", ["gradients", "updates"]),
        ("training-ops", "training_mode.pb", ["dropout", "batch-norm"]),
        ("training-ops", "careless", ["dropout"]),
        ("training-ops", "tagged_train", []),
        ("debug-ops", "training/model.meta", ["ScalarSummary"]),
        ("debug-ops", "careless", ["PrintV2"]),
        ("unused-weights", "training/model.meta", ["old_head"]),
        ("unused-weights", "careless", ["old_head"]),
        ("unused-weights", "int8.tflite", []),
        ("unused-inputs", "training/model.meta", ["temperature"]),
        ("unused-inputs", "careless", ["mask"]),
        ("unused-inputs", "int8.tflite", []),
    ],
)
def test_real_exports(run, rule, path, expected):
    assert subjects(run, path, rule) == expected


def test_layer_norm_and_transposed_convolution_are_not_training(run):
    model = read(LINTS / "inference.pb")
    assert {"Conv2DBackpropInput", "StopGradient"} <= model.op_counts.keys()
    assert any(op.attributes.get("is_training") for op in model.main.ops)
    assert subjects(run, "inference.pb", "training-ops") == []
    assert findings(run, "training_mode.pb", "training-ops")[1]["actual"] == 1


@pytest.mark.parametrize("rule", ["training-ops", "debug-ops", "unused-weights", "unused-inputs"])
def test_asserts_the_saver_and_functions_that_no_signature_calls_pass(run, rule):
    assert {"Assert", "PrintV2", "RandomUniform", "SaveV2"} <= read(LINTS / "served").op_counts.keys()
    assert subjects(run, "served", rule) == []


def test_operator_lists_pass_over_a_saved_models_own_saver(run):
    forbidden = ["SaveV2", "RestoreV2", "MatMul"]
    assert subjects(run, "served", "forbidden-ops", forbidden) == ["MatMul"]
    assert subjects(run, "training/model.meta", "forbidden-ops", forbidden) == sorted(forbidden)


@pytest.mark.parametrize(
    ("inputs", "ratio", "on", "expected"),
    [
        ("x, ratio, mode", 0.5, True, ["dropout"]),
        ("x, , mode", 0.5, True, ["dropout"]),
        ("x, ratio, switch", 0.5, False, ["dropout"]),
        ("x, ratio, mode", 0.5, False, []),
        ("x, ratio, mode", 0, True, []),
        ("x, ratio", 0.5, True, []),
    ],
)
def test_onnx_dropout_is_live_only_in_training_mode(run, inputs, ratio, on, expected):
    graph = f"(float[2] x, bool switch) => (float[2] y) {{ mode = Identity(on) \n y = Dropout({inputs}) }}"
    assert subjects(run, onnx_file(graph, ratio=np.float32(ratio), on=on), "training-ops") == expected


@pytest.mark.parametrize(("mode", "expected"), [(1, ["batch-norm"]), (0, [])])
def test_onnx_batch_norm(run, mode, expected):
    graph = f"(float[1,2] x) => (float[1,2] y) {{ y = BatchNormalization<training_mode={mode}>(x, a, a, a, a) }}"
    assert subjects(run, onnx_file(graph, a=ONES), "training-ops") == expected


def test_unused_means_that_no_output_needs_it_in_any_order_and_through_bodies(run):
    graph = """(float[2] x, bool c, float[2] idle) => (float[2] y) {
        y = If(c) <then_branch = t () => (float[2] a) { a = Add(h, inner) },
                   else_branch = e () => (float[2] b) { b = Identity(h) }>
        dead_end = Add(idle, dead)
        g = Add(x, early)
        h = Relu(late)
        late = Relu(g)
    }"""
    path = onnx_file(graph, early=ONES, inner=ONES, dead=ONES, scalar=np.float32(1), shape=np.arange(4))
    assert subjects(run, path, "unused-weights") == ["dead"]
    assert subjects(run, path, "unused-weights", {"min-bytes": 9}) == []
    assert subjects(run, path, "unused-inputs") == ["idle"]


def test_a_thousand_alike_are_one_finding_that_can_be_ignored(run):
    path = weights_file(head=ONES, **{f"layer.{index}.bias": ONES for index in range(1000)})
    assert subjects(run, path, "unused-weights") == ["head", "layer.*.bias"]
    assert subjects(run, path, "unused-weights", {"ignore": ["*.bias"]}) == ["head"]


@pytest.mark.parametrize("rule", ["training-ops", "debug-ops", "unused-weights", "unused-inputs", "custom-ops"])
def test_a_weights_file_is_skipped_with_the_reason(run, rule):
    (model,) = check(run, LINTS / "plain.pt", rules={rule: "error"}).json["models"]
    assert model["skipped"] == [{"rule": rule, "reason": "a pytorch file has no graph"}]


def graph_file(*nodes):
    """Each node is `name Op input...`."""
    lines = (
        f'node {{ name: "{name}" op: "{kind}" ' + " ".join(f'input: "{each}"' for each in inputs) + " }"
        for name, kind, *inputs in map(str.split, ("x Placeholder", "k Placeholder", *nodes))
    )
    return write("graph.pbtxt", "\n".join(lines))


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (["keep GreaterEqual draw k", "y SelectV2 keep x k"], ["dropout"]),
        (["sum AddV2 draw k", "keep Floor sum", "y Mul x keep"], ["dropout"]),
        # Noise, and a sampled decision.
        (["scaled Mul draw k", "y AddV2 x scaled"], []),
        (["y GreaterEqual draw x"], []),
    ],
)
def test_dropout_shows_by_its_wiring_whatever_its_name(run, after, expected):
    assert subjects(run, graph_file("draw RandomUniform k", *after), "training-ops") == expected


@pytest.mark.parametrize(("source", "expected"), [("moment", ["batch-norm"]), ("x", [])])
def test_batch_norm_in_arithmetic_shows_by_its_moving_average(run, source, expected):
    moments = ("mean Mean x k", "moment Squeeze mean", "y Sub x moment")
    update = (f"step Mul {source} k", "update AssignSubVariableOp k step")
    assert subjects(run, graph_file(*moments, *update), "training-ops") == expected
