"""What happened to the values, told without a runtime; and `frozen-weights`."""

import numpy as np
import pytest

import modelgate
from tests.analysis.behaviour.strokes import FOLDER
from tests.analysis.compare.models import safetensors, values
from tests.gate.repos import commit
from tests.support import write

pytestmark = pytest.mark.usefixtures("project")
OLD = {f"{layer}.weight": values(layer, 40, 40) for layer in ("embed", "body", "head")}


def nudged(name):
    return OLD[name] + np.float32(0.03) * values(f"noise {name}", 40, 40)


def diff(new):
    return modelgate.diff(safetensors("old.safetensors", OLD), safetensors("new.safetensors", new))


@pytest.mark.parametrize(
    ("changes", "story"),
    [
        ({"head.weight": nudged("head.weight")}, "only head tuned, by 3"),
        ({name: nudged(name) for name in OLD}, "fine-tuned throughout, by 3"),
        ({name: values(f"new {name}", 40, 40) for name in OLD}, "unrelated values, as after training from scratch"),
        ({"head.weight": OLD["head.weight"][::-1]}, "rows in another order in head"),
        ({"body.weight": OLD["body.weight"].T}, "kernel transposed in body"),
        ({"body.weight": OLD["body.weight"] * 8}, "the same values, multiplied in body"),
        ({"body.weight": OLD["body.weight"] * np.nan}, "NaN or infinite values in body"),
        ({name: each.astype("float16") for name, each in OLD.items()}, "the same values in another precision"),
    ],
)
def test_stories(changes, story):
    assert diff(OLD | changes).values_summary.replace("2.9", "3").startswith(story)


def test_a_resized_layer_is_not_called_the_same():
    story = diff(OLD | {"head.weight": nudged("head.weight"), "body.weight": values("wider", 80, 40)}).values_summary
    assert story.startswith("head tuned") and story.endswith("1 changed weight cannot be compared")


def test_relative_change_is_the_ratio_of_the_norms():
    old, new = OLD["head.weight"], nudged("head.weight")
    (weight,) = (each for each in diff(OLD | {"head.weight": new}).other_weights if each.relative_change)
    assert weight.relative_change == pytest.approx(np.linalg.norm(new - old) / np.linalg.norm(old), rel=1e-5)


def test_scales_that_moved():
    assert "up to 255-fold" in modelgate.diff(FOLDER / "int8.tflite", FOLDER / "miscalibrated.tflite").values_summary


def test_a_prefix_is_one_finding(repo, check):
    safetensors("m.safetensors", OLD)
    commit()
    safetensors("m.safetensors", {f"module.{name}": nudged(name) for name in OLD})
    (finding,) = check("--base", "HEAD").findings
    assert "module." in finding["message"]


@pytest.mark.parametrize("base", [("--base", "HEAD"), ("--baseline", "b.json")])
def test_frozen_weights(repo, check, base):
    safetensors("m.safetensors", OLD)
    commit("extends: []\nrules: {frozen-weights: [embed.*, body.*]}")
    check("--save-baseline", "b.json")
    safetensors("m.safetensors", OLD | {"head.weight": nudged("head.weight")})
    assert check(*base).code == 0
    safetensors("m.safetensors", {"embed.weight": nudged("embed.weight"), "head.weight": OLD["head.weight"]})
    assert [each["subject"] for each in check(*base).findings] == ["body.weight", "embed.weight"]
    write("modelgate.yaml", "extends: []\nrules: {frozen-weights: [emebd.*]}")
    assert check(*base).rules == [("frozen-weights", "error", "unchecked")]
