import fractions
import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import commit
from tests.support import FIXTURES, c_array, copy, write


@pytest.fixture
def init(repo, run):
    def invoke():
        assert (run("init").code, run("check", "--strict").code) == (0, 0)
        return yaml.safe_load(Path("modelgate.yaml").read_text())

    return invoke


def shards(folder, count):
    for each in Path(folder).glob("*.safetensors*"):
        each.unlink()
    names = [f"model-{at + 1:05}-of-{count:05}.safetensors" for at in range(count)]
    places = {f"w{at}": names[at % count] for at in range(6)}
    for name in names:
        safetensors(f"{folder}/{name}", {key: np.ones(999, "f4") for key in places if places[key] == name})
    write(f"{folder}/model.safetensors.index.json", json.dumps({"weight_map": places}))


def test_like_models_share_a_glob(init, check):
    for at in range(40):
        network(f"voices/{at}/model.onnx", (8, 30 + at % 9, 4 + at % 7))
    network("other/x.onnx", input="image")
    assert [each["path"] for each in init()["models"]] == ["other/x.onnx", "voices/*/model.onnx"]
    network("voices/new/model.onnx", (8, 45, 9))
    assert "max-file-bytes" in {each["rule"] for each in check().findings}


@pytest.mark.parametrize("folder", ["llm", "."])
def test_resharding_and_removal_break_nothing(init, check, folder):
    shards(folder, 2)
    network("m.onnx")
    init()
    shards(folder, 3)
    os.remove("m.onnx")
    (model,) = check("--strict").models.values()
    assert model["status"] == "pass" and [each["rule"] for each in model["budgets"]] == ["max-file-bytes"]
    assert "matches no model" not in str([note for note in check().json["notes"] if "m.onnx" not in note])


def test_later_models_have_a_budget_and_growth_a_limit(init, check):
    network("a.onnx", (8, 60, 4))
    init()
    network("later.onnx")
    commit()
    network("later.onnx", (8, 600, 4))
    assert {each["rule"] for each in check("--base", "HEAD").findings} == {"max-file-bytes", "max-growth"}


def test_only_a_generated_model_has_its_interface_pinned(repo, run, check):
    copy("behaviour/int8.tflite", "m.tflite")
    network("tracked.onnx")
    write(".gitignore", "m.tflite")
    assert run("init", "m.tflite", "tracked.onnx").code == 0
    generated, tracked = yaml.safe_load(Path("modelgate.yaml").read_text())["models"]
    assert generated["generated"] and {"inputs", "outputs"}.isdisjoint(tracked["rules"])
    copy("behaviour/miscalibrated.tflite", "m.tflite")
    assert any("has scale" in each["message"] for each in check().findings)


def test_packs_follow_from_what_is_seen(init, check, run):
    write("app/build.gradle", "")
    network("app/assets/m.onnx")
    copy("core/kws.tflite", "phone.tflite")
    write("firmware/model.cc", c_array((FIXTURES / "lints/flex.tflite").read_bytes()))
    safetensors("hub/model.safetensors", {"w": np.ones(1, "f4")})
    write("hub/config.json", '{"model_type": "own"}')
    packs = [each.get("extends") for each in init()["models"]]
    assert packs == [["mobile"], None, ["hub-release"], ["mobile"]]
    assert "the pack tflite-micro suits a C array, but is left out" in run("init", "--stdout").err
    copy("lints/flex.tflite", "phone.tflite")
    assert ("flex-ops", "error", "violation") in check().rules


def test_a_config_is_short_and_its_pull_request_loosens_nothing(init, check):
    copy("core/kws.tflite", "phone/kws_v7.tflite")
    commit()
    init()
    assert len(Path("modelgate.yaml").read_text().splitlines()) <= 15
    os.remove("modelgate.yaml")
    write("firmware/model.cc", c_array((FIXTURES / "core/kws.tflite").read_bytes()))
    copy("lints/flex.tflite", "flex.tflite")
    write("net.mnn", bytes(range(256)))
    for name in "abcdef":
        safetensors(f"{name}/model.safetensors", {name: np.ones(9, "f4")})
        write(f"{name}/config.json", '{"model_type": "own"}')
    commit()
    entries = {entry["path"]: entry for entry in init()["models"]}
    assert len(Path("modelgate.yaml").read_text().splitlines()) <= 15 + 3 * (len(entries) - 1)
    assert set(entries["phone/kws_v*.tflite"]["rules"]) == {"max-file-bytes", "max-macs"}
    assert "max-arena-bytes" in entries["firmware/model.cc"]["rules"]
    assert entries["a/"]["extends"] == ["hub-release"] and list(entries["a/"]["rules"]) == ["max-file-bytes"]
    assert check("--base", "HEAD", "--fail-on-loosened").loosened == []


def test_a_family_is_one_kind_of_model_with_its_versions(init):
    safetensors("classifier.safetensors", {"classifier.weight": np.ones(999, "f4")})
    safetensors("language.safetensors", {"lm_head.weight": np.ones(999, "f4")})
    network("ranker-v1.2.onnx", (8, 20, 4))
    network("ranker-v1.10.onnx", (8, 40, 5))
    copy("core/ranker", "served/1")
    copy("core/ranker", "served/2")
    write("served/2/assets/large.txt", "word\n" * 50_000)
    paths = [entry["path"] for entry in init()["models"]]
    assert paths == ["classifier.safetensors", "language.safetensors", "ranker-v*.onnx", "served/*"]


def test_it_ends_with_what_is_and_is_not_checked(repo, run):
    network("m.onnx")
    *_, attributes, driver, _, alone, compared, unchecked = run("init").out.splitlines()
    assert "'*.onnx' >> .gitattributes" in attributes and 'diff.modelgate.command "modelgate git-diff"' in driver
    assert "file size" in alone and "interface-change" in compared and unchecked.startswith("Not checked: ")


def test_an_update_adds_entries_and_nothing_else(repo, run, check):
    network("old.onnx")
    before = "# Ours.\nmodels:\n-   path: old.onnx   # Stays.\n\n# Shared.\nrules: { max-file-bytes: 1 MB }\n"
    write("modelgate.yaml", before)
    assert "nothing to add" in run("init", "--update").err
    network("new.onnx")
    assert "+- path: new.onnx" in run("init", "--update", "--stdout").out
    assert Path("modelgate.yaml").read_text() == before
    assert run("init", "--update").code == 0 == check().code
    added = "- path: new.onnx\n  optional: true\n  rules: {max-file-bytes: 686 B}\n"
    assert Path("modelgate.yaml").read_text() == before.replace("\n\n", f"\n{added}\n")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf_8_keeps_its_budget(init, check):
    os.rename(network("m.onnx"), os.fsdecode(b"caf\xe9.onnx"))
    safetensors(os.fsdecode(b"\xff/model.safetensors"), {"w": np.ones(9999, "f4")})
    init()
    assert len({budget["limit"] for model in check().models.values() for budget in model["budgets"]}) == 2
    assert check().json["notes"] == []


def test_a_first_config_that_hides_an_error_is_loosened(repo, run, check):
    write("model.pkl", pickle.dumps({"weights": fractions.Fraction(1, 2)}))
    copy("lints/diverged.onnx", "nan.onnx")
    commit()
    run("init")
    assert "unsafe-pickle: {ignore" in Path("modelgate.yaml").read_text() and check("--base", "HEAD").loosened == []
    write("modelgate.yaml", 'rules: {non-finite-weights: {ignore: "onnx::MatMul_7"}, unsafe-pickle: {ignore: "*"}}')
    assert len(check("--base", "HEAD").loosened) == 2
