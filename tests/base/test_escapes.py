"""Ways in which a changed model once read as an added one, which no base rule applies to."""

import os

import pytest

from modelgate.gate.hook import checking
from tests.base.repos import GROWTH, STRICT, WIDER, commit
from tests.diff.models import network
from tests.support import copy, git, write


@pytest.mark.parametrize("in_git", [True, False])
def test_a_baseline_holds_from_a_subfolder(project, check, monkeypatch, in_git):
    if in_git:
        git("init")
    network("a/m.onnx")
    network("b/m.onnx")
    write("modelgate.yaml", STRICT)
    monkeypatch.chdir("b")
    check("..", "--save-baseline", "saved.json")
    network("../a/m.onnx", WIDER)
    done = check("..", "--baseline", "saved.json")
    assert (done.changes, done.rules) == ({"../a/m.onnx": "modified", "m.onnx": "unchanged"}, [GROWTH])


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


def test_added_and_removed_models_have_their_compute(repo, check):
    copy("core/kws.tflite", "kws.tflite")
    commit("extends: []")
    os.remove("kws.tflite")
    network("m.onnx")
    found = check("--base", "main").models
    removed, added = found["kws.tflite"]["base"]["metrics"], found["m.onnx"]["metrics"]
    assert (removed["macs"], removed["peak_activation_bytes"], added["macs"]) == (1904, 280, 8 * 6 + 6 * 4)


def test_the_hook_leaves_the_values_of_a_large_model_unread(repo, check, monkeypatch):
    network("m.onnx")
    commit(STRICT)
    monkeypatch.setattr(checking, "HOOK", checking.HOOK._replace(most_digested_bytes=100))
    monkeypatch.setattr("modelgate.analysis.weights.value_scan._sha256", None)
    done = check(network("m.onnx", WIDER), command="hook")
    assert done.rules == [("max-growth", "warning", "violation")]
    assert "left unread" in done.models["m.onnx"]["diff"]["notes"][0]
