import numpy as np
import pytest

from tests.rules.linting import findings, parse, save
from tests.support import copy, write


@pytest.fixture
def check(project, run):
    def invoke(fixture, weights):
        write("modelgate.yaml", f"version: 1\nextends: []\nrules:\n  required-weights: {weights}\n")
        return run("check", copy(f"weights/{fixture}", fixture), "--format", "json")

    return invoke


@pytest.mark.parametrize(
    ("fixture", "weights"),
    [
        ("hub", "lm_head.weight"),
        ("hub", '[{name: "*.weight", dtype: float32, shape: ["*", 4]}, layers.0.bias]'),
        ("shared.pt", "[{name: same, shape: [6, 2]}, {name: flipped, shape: [2, 6]}]"),
        ("blocks.gguf", "[{name: k, dtype: Q4_K, shape: [null, 256]}]"),
        ("net.keras", "[scores/kernel]"),
        ("lightning.ckpt", '["*.lm_head.weight", "ema.*"]'),
        ("ultralytics.pt", '["*.lm_head.weight"]'),
    ],
)
def test_passes(check, fixture, weights):
    done = check(fixture, weights)
    assert (done.code, done.findings) == (0, [])


def test_a_missing_weight(check):
    done = check("hub", "[embed.weight, lm_head.bias]")
    assert done.code == 1
    assert [(each["subject"], each["message"]) for each in done.findings] == [
        ("lm_head.bias", "missing weight lm_head.bias")
    ]
    assert "nearest: lm_head.weight" in done.out


def test_every_match_must_fit(check):
    done = check("hub", '[{name: "*.weight", shape: [6, 4]}, {name: embed.weight, dtype: bfloat16}]')
    assert [each["message"] for each in done.findings] == [
        "weight layers.0.weight has shape 4x4, expected 6x4",
        "weight embed.weight has dtype float32, expected bfloat16",
    ]


def test_optimizer_state_stands_in_for_nothing(check):
    assert check("lightning.ckpt", '["*exp_avg"]').code == 1


def test_a_tensor_without_values_is_missing(check):
    assert check("meta.pt", "[lost]").code == 1


def test_a_trainers_optimizer_file_is_skipped(check):
    done = check("trainer/optimizer.pt", "[lm_head.weight]")
    assert done.code == 0
    assert [each["rule"] for each in done.json["models"][0]["skipped"]] == ["required-weights"]


def test_a_dtype_has_its_short_names_wherever_it_is_written(project, run):
    path = save(parse("(float[2] x) => (float[2] y) { y = Add(x, w) }", w=np.ones(2, "float32")))
    assert findings(run, path, "inputs", [{"name": "x", "dtype": "fp32"}]) == []
    assert findings(run, path, "required-weights", [{"name": "w", "dtype": "F32"}]) == []
    assert len(findings(run, path, "outputs", [{"name": "y", "dtype": "half"}])) == 1
