"""A model keeps its rules, its base and its place in a total when it is renamed or converted."""

import os

import numpy as np
import pytest

from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import GROWTH, STRICT, WIDER, commit
from tests.support import copy, git

pytestmark = pytest.mark.usefixtures("repo")


@pytest.mark.parametrize("path", ["detector.onnx", "'detector.*'"])
@pytest.mark.parametrize("command", [("check", "--base", "HEAD"), ("hook", "detector_v2.onnx")])
def test_an_optional_entry_follows_its_model(check, path, command):
    network("detector.onnx")
    commit(f"models: [{{path: {path}, optional: true, rules: {{max-params: 90}}}}]")
    git("mv", "detector.onnx", "detector_v2.onnx")
    network("detector_v2.onnx", (8, 9, 4))
    done = check(*command[1:], command=command[0])
    assert (done.rules, done.loosened) == ([("max-params", "error", "violation")], [])
    (note,) = done.json["notes"]
    assert "is now detector_v2.onnx" in note and "update the path" in note


def test_models_that_are_converted_in_place_pair_with_their_own(check):
    for name in "abc":
        network(f"{name}/net.onnx", seeds=name * 2, input=name)
    commit()
    for at, name in enumerate("abc"):
        os.remove(f"{name}/net.onnx")
        copy(("diff/shallow.tflite", "diff/deeper.tflite", "core/kws.tflite")[at], f"{name}/mobile.tflite")
        network(f"new/{at}/net.onnx", seeds=[at, at], input=name)
    models = check("--base", "HEAD").models
    assert [models[f"{name}/mobile.tflite"]["base"]["path"] for name in "abc"] == [f"{name}/net.onnx" for name in "abc"]
    assert {models[f"new/{at}/net.onnx"]["change"] for at in range(3)} == {"added"}


def test_a_total_follows_a_renamed_model_and_offers_every_line(run, check):
    def model(name, size):
        safetensors(f"m/{name}.safetensors", {name[0]: np.ones(size, "f")})

    for name in "abcde":
        model(name, 100)
    commit("extends: []\ntotals: [{name: all, path: m/, rules: {max-growth: {params: 1%}}}]")
    git("mv", "m/a.safetensors", "m/a_v2.safetensors")
    for name in "bcde":
        model(name, 110)
    (finding,) = check("--base", "HEAD").json["findings"]
    assert "a_v2" not in str(finding["details"])
    lines = [line.split()[0] for line in run("check", "--base", "HEAD").out.splitlines() if "sha256:" in line]
    assert lines == [f"m/{name}.safetensors:" for name in "bcde"]


def test_a_renamed_model_that_only_its_entry_makes_one(repo, check):
    network("v1.model")
    commit(STRICT + "models: [{path: '*.model'}]")
    os.remove("v1.model")
    network("v2.model", WIDER)
    assert check("--base", "main").rules == [GROWTH]


def test_a_checkpoint_that_gains_its_graph(repo, check):
    copy("core/training", "run")
    os.remove("run/model.ckpt.meta")
    commit(STRICT)
    copy("core/training", "run")
    done = check("--base", "main")
    assert (done.changes, GROWTH in done.rules) == ({"run/model.ckpt.meta": "renamed"}, True)


def test_a_model_that_outgrows_one_file(repo, check):
    copy("weights/plain.safetensors", "m/model.safetensors")
    commit(STRICT)
    os.remove("m/model.safetensors")
    copy("weights/hub", "m")
    assert check("--base", "main").changes == {"m/model.safetensors.index.json": "renamed"}


@pytest.mark.parametrize("name", ["old/m{}_v{}.onnx", "v{1}/m{0}.onnx", "m{}/{}.onnx"])
def test_many_look_alikes_each_find_their_own_past(repo, check, name):
    numbers = (1, 2, 11, 21)
    for number in numbers:
        network(name.format(number, 9), seeds=(number, 0))
    commit(STRICT)
    git("rm", "*.onnx")
    for number in numbers:
        network(name.format(number, 10), seeds=(number, 1))
    pasts = {path: model["base"]["path"] for path, model in check("--base", "main").models.items()}
    assert pasts == {name.format(number, 10): name.format(number, 9) for number in numbers}
