import json
import sys

import numpy as np
import pytest

from modelgate.analysis.run import worker
from tests.analysis.run.networks import SAMPLES, network_figures, node, save_network, save_onnx
from tests.support import copy, write

pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.usefixtures("project", "in_process")
BOTH = {"dead-activations": "error", "saturated-activations": "error"}


@pytest.fixture
def check(run):
    def invoke(path, rules=BOTH, samples=SAMPLES):
        entry = {"path": str(path), "rules": rules} | ({"sample-inputs": str(samples)} if samples else {})
        write("modelgate.yaml", json.dumps({"extends": [], "models": [entry]}))
        return run("check", "--format", "json")

    return invoke


def test_the_default_limits_fail_the_sick_layers_in_one_run(check, monkeypatch):
    runs, work = [], worker.Worker.start
    monkeypatch.setattr(worker.Worker, "start", lambda *arguments: runs.append(1) or work(*arguments))
    done, (_, saturating, dead) = check(save_network()), network_figures()
    assert [(each["rule"], each["subject"], each["actual"], each["limit"]) for each in done.findings] == [
        ("dead-activations", "dead", dead["zeros"], 0.9),
        ("saturated-activations", "saturating", saturating["sixes"], 0.5),
    ]
    assert done.findings[0]["message"] == "dead: 95.4% of its outputs are 0, over the limit of 90%"
    assert (done.code, len(runs)) == (1, 1)


def test_a_quantized_model(check):
    pytest.importorskip("ai_edge_litert")
    done = check(copy("activations/int8.tflite", "m.tflite"))
    assert [(each["rule"], each["kind"]) for each in done.findings] == [(rule, "violation") for rule in BOTH]


def test_a_share_at_its_limit_passes_and_a_layer_can_be_ignored(check):
    assert check(save_network(), {"saturated-activations": "87.5%", "dead-activations": {"ignore": ["dead"]}}).code == 0


def test_a_limit_over_all_is_a_mistake(check):
    assert "up to 100%" in check(save_network(), {"dead-activations": "120%"}).err


@pytest.mark.parametrize(("weight", "kind"), [(0, "violation"), (np.nan, "unchecked")])
def test_zeroed_or_broken_weights_do_not_pass(check, weight, kind):
    nodes = [node("Mul", ["x", "w"], ["z"]), node("Softplus" if weight else "Relu", ["z"], ["y"])]
    assert [each["kind"] for each in check(save_onnx(nodes, {"w": np.float32(weight)})).findings] == [kind]


@pytest.mark.parametrize(
    ("samples", "remedy"), [(None, "sample-inputs"), ("gone.npz", "no such file"), (SAMPLES, "pip install onnxruntime")]
)
def test_without_samples_or_runtime_the_rules_are_unchecked(check, monkeypatch, samples, remedy):
    if samples == SAMPLES:
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
    done = check(save_network(), samples=samples)
    assert done.code == 1
    assert [(each["kind"], remedy in each["message"]) for each in done.findings] == [("unchecked", True)] * 2


@pytest.mark.parametrize(("top", "fails"), [(1e-6, True), (1.0, False)])
def test_a_layer_that_calibration_never_saw_fire_is_dead(check, top, fails):
    nodes = [node("Add", ["x", "bias"], ["sum"]), node("QuantizeLinear", ["sum", "step", "zero"], ["y"])]
    stored = {"bias": np.float32(1), "step": np.float32(top / 255), "zero": np.uint8(0)}
    assert check(save_onnx(nodes, stored), {"dead-activations": "90%"}).code == fails
