"""Every file that a model's check reads is followed by the hook and by each base."""

import numpy as np
import pytest

from tests.analysis.compare.models import network
from tests.gate.repos import commit
from tests.support import write

pytestmark = pytest.mark.usefixtures("repo")


def test_the_hook_follows_a_top_level_rule_to_a_file_in_another_folder(check):
    network("models/m.onnx")
    write("assets/labels.md", "a\nb\nc\nd")
    commit("rules: {labels: assets/labels.md}")
    done = check(write("assets/labels.md", "a\nb\nc"), command="hook")
    assert (done.code, done.findings[0]["rule"]) == (1, "labels")


def test_the_hook_follows_a_file_that_only_a_pack_names(check):
    network("m.onnx")
    write("labels.md", "a\nb\nc\nd")
    write("team.yaml", "rules: {labels: labels.md}")
    commit("extends: [team.yaml]")
    assert check(write("labels.md", "a"), command="hook").code == 1


@pytest.mark.parametrize("base", [("--base", "HEAD"), ("--baseline", "../baseline.json")])
@pytest.mark.parametrize("changed", ["samples.npy", "twin/t.data"])
def test_a_changed_input_of_a_rule_modifies_the_model(check, base, changed):
    network("m.onnx")
    network("twin/t.onnx", data="t.data")
    np.save("samples.npy", np.ones((2, 8), "float32"))
    commit("models: [{path: m.onnx, sample-inputs: samples.npy, rules: {same-interface-as: twin/t.onnx}}]")
    check("--save-baseline", "../baseline.json")
    assert check(*base).changes["m.onnx"] == "unchanged"
    with open(changed, "r+b") as stream:
        stream.seek(-4, 2)
        stream.write(bytes(4))
    model = check(*base).models["m.onnx"]
    assert (model["status"], model["change"]) == ("pass", "modified")
    assert model["diff"]["summary"].startswith(f"{changed.replace('.data', '.onnx')} changed")


def test_samples_that_ci_builds_are_no_change(check):
    network("m.onnx")
    write(".gitignore", "samples.npy")
    commit("models: [{path: m.onnx, sample-inputs: samples.npy}]")
    np.save("samples.npy", np.ones((2, 8), "float32"))
    assert check("--base", "HEAD").changes == {"m.onnx": "unchanged"}
